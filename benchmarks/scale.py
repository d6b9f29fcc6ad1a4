"""Every page and list in a busy lab's year, beside a tenth of it: python -m benchmarks.scale

The lab is generated. With --keep, the site then stays up to be looked at.
"""

import argparse
import os
import statistics
import time

import django
from django.db import connection

from tests.repository import Repository
from tests.stack import Stack, scratch_home
from testyard.launcher.home import Home
from testyard.launcher.services import server_settings

ROUNDS = 15


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(stack, project):
    from orchestrator.services import scheduling
    from tests.routes import api_routes, examples, page_routes, viewed

    # The first pass leases the free cards and writes every reason. The next ones are the usual.
    first_pass = timed(scheduling.schedule)
    seconds = {"placement": statistics.median(timed(scheduling.schedule) for _ in range(5))}
    values = examples(project)
    for route in [*page_routes(), *(path for method, path in api_routes() if method == "GET")]:
        url = stack.url + viewed(route, values)
        if stack.api.get(url).status_code == 200:
            times = [timed(lambda url=url: stack.api.get(url)) for _ in range(ROUNDS)]
            seconds[route] = statistics.median(times)
    return seconds | {"placement, first pass": first_pass}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100, help="100 is 10 million results.")
    parser.add_argument("--keep", action="store_true")
    options = parser.parse_args()
    # Leases must not run out: the generated nodes have no agents.
    with scratch_home() as home, Stack(home, TESTYARD_LEASE_SECONDS="86400") as stack:
        os.environ |= server_settings(Home(home)) | {"DJANGO_SETTINGS_MODULE": "testyard.settings"}
        django.setup()
        from orchestrator.models import Project, Result
        from tests.large_lab import LargeLab

        repo = Repository(home / "repo")
        repo.commit()
        project = Project.objects.get(slug=stack.project(repo))
        lab, figures = LargeLab(project), []
        # Paused while the lab is still empty, the sweep holds no lock and takes no processor.
        with stack.paused("sweep"):
            for units in (options.units // 10, options.units):
                lab.grow(units - lab.units)
                # What autovacuum would have done in the course of the year.
                connection.cursor().execute("VACUUM")
                figures.append(measure(stack, project))
        tenth, whole = figures
        print(f"{Result.objects.count():,} results. Milliseconds at a tenth, and in full:")
        for name in sorted(whole, key=lambda name: -whole[name] / tenth[name]):
            ratio = whole[name] / tenth[name]
            print(
                f"{tenth[name] * 1000:7.0f} {whole[name] * 1000:7.0f} {ratio:6.2f}x  {name}",
                flush=True,
            )
        if options.keep:
            print(f"It is at {stack.url}, with its home in {home}. Ctrl-C stops it.", flush=True)
            stack.process.wait()


if __name__ == "__main__":
    main()
