import django.db.models.deletion
from django.db import migrations, models

COUNT_TESTS = """
INSERT INTO orchestrator_testtally (project_id, tests)
SELECT p.id, count(*) FROM orchestrator_project p
JOIN orchestrator_test t ON t.project_id = p.id GROUP BY p.id
"""


class Migration(migrations.Migration):
    dependencies = [("orchestrator", "0001_initial")]

    operations = [
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("state", "queued")), fields=["id"], name="queue_in_order"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("state", "queued")), fields=["ready_at"], name="longest_waits"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("outcome", None)),
                fields=["pool", "state"],
                name="queue_lengths",
            ),
        ),
        migrations.CreateModel(
            name="SharedPass",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("began_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="TestTally",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="orchestrator.project",
                    ),
                ),
                ("tests", models.BigIntegerField()),
            ],
        ),
        migrations.RunSQL(COUNT_TESTS, migrations.RunSQL.noop),
    ]
