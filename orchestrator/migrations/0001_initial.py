import uuid

import django.contrib.auth.models
import django.contrib.auth.validators
import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.expressions
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("state", models.CharField(default="queued")),
                ("outcome", models.CharField(null=True)),
                ("number", models.IntegerField()),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("first", "first run"),
                            ("rerun", "re-run"),
                            ("node_fault", "automatic retry after a node fault"),
                            ("retry", "automatic retry"),
                        ],
                        default="first",
                    ),
                ),
                (
                    "partial",
                    models.BooleanField(
                        default=False, help_text="It leaves out what already passed."
                    ),
                ),
                (
                    "selection",
                    models.JSONField(
                        help_text="Which tests to run; null runs them all.", null=True
                    ),
                ),
                (
                    "avoid_nodes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("waiting_reason", models.TextField(blank=True)),
                ("cancel_requested", models.BooleanField(default=False)),
                (
                    "outside_node",
                    models.CharField(blank=True, help_text="Where an uploaded attempt ran."),
                ),
                (
                    "cards",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(), default=list, size=None
                    ),
                ),
                ("port", models.IntegerField(null=True)),
                ("image", models.TextField(blank=True)),
                ("driver_version", models.CharField(blank=True)),
                (
                    "pins",
                    models.JSONField(
                        default=dict, help_text="The versions that it was told to install."
                    ),
                ),
                (
                    "quarantines",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        default=list,
                        help_text="At its start.",
                        size=None,
                    ),
                ),
                ("ending", models.CharField(blank=True)),
                ("exit_code", models.IntegerField(null=True)),
                (
                    "summary",
                    models.TextField(
                        blank=True, help_text="Why it has its outcome, in a sentence."
                    ),
                ),
                (
                    "problems",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="Each keeps it red.",
                        size=None,
                    ),
                ),
                (
                    "notes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("counts", models.JSONField(default=dict)),
                (
                    "focus_line",
                    models.BigIntegerField(help_text="Where its log shows the failure.", null=True),
                ),
                (
                    "on_sick_node",
                    models.BooleanField(default=False, help_text="As test history has it."),
                ),
                (
                    "saved_card_seconds",
                    models.FloatField(default=0, help_text="Against running the whole job."),
                ),
                ("log_sealed", models.BooleanField(default=False)),
                ("log_expired", models.BooleanField(default=False)),
                ("files_expired", models.BooleanField(default=False)),
                (
                    "results_expired",
                    models.BooleanField(default=False, help_text="Only evidence is left."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "ready_at",
                    models.DateTimeField(
                        help_text="When the jobs that it needs had passed.", null=True
                    ),
                ),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("guid", models.CharField()),
                ("event", models.CharField()),
                ("subject", models.CharField(blank=True, help_text="Such as '#12 opened'.")),
                (
                    "facts",
                    models.JSONField(help_text="The fields of the payload that matter.", null=True),
                ),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(help_text="Null once it is handled.", null=True)),
                ("tries", models.IntegerField(default=0)),
                ("result", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Environment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(unique=True)),
                ("python_version", models.CharField()),
                ("packages", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="FailureGroup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("signature", models.CharField()),
                ("category", models.CharField()),
                ("cause", models.TextField()),
                ("first_seen_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
                ("attempts", models.IntegerField(default=0, help_text="In how many it was seen.")),
                (
                    "pools",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(), default=list, size=None
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("link", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=63, unique=True)),
                (
                    "repo",
                    models.CharField(
                        help_text="A git URL without credentials, or a path on the server."
                    ),
                ),
                (
                    "repo_credential",
                    models.TextField(blank=True, help_text="'user:token', encrypted."),
                ),
                ("default_branch", models.CharField()),
                ("public", models.BooleanField(default=False)),
                (
                    "language",
                    models.CharField(choices=[("en", "English"), ("zh", "中文")], default="en"),
                ),
                ("auto_experiments", models.BooleanField(default=False)),
                ("auto_quarantine", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("state", models.CharField(default="queued")),
                ("outcome", models.CharField(null=True)),
                ("name", models.CharField()),
                (
                    "shard",
                    models.IntegerField(
                        help_text="From 1; null if the job is not split.", null=True
                    ),
                ),
                ("plan", models.JSONField()),
                ("counts", models.JSONField(default=dict, help_text="Over its attempts together.")),
                (
                    "excuse",
                    models.TextField(
                        blank=True, help_text="Why it need not pass: left out, or skipped."
                    ),
                ),
                (
                    "labels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(), default=list, size=None
                    ),
                ),
                ("cards", models.IntegerField(help_text="Null takes the whole node.", null=True)),
                (
                    "needs",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(), default=list, size=None
                    ),
                ),
                ("needs_image", models.BooleanField(default=False)),
                ("priority", models.IntegerField(default=0)),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LoginFailure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(help_text="A digest of what was typed.")),
                ("address", models.CharField()),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63, unique=True)),
                ("token_digest", models.CharField(unique=True)),
                ("enrolled_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "retired",
                    models.BooleanField(default=False, help_text="Kept for its attempts' sake."),
                ),
                (
                    "drain_reason",
                    models.TextField(blank=True, help_text="Empty unless it is drained."),
                ),
                (
                    "trusted_since",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        help_text="Faults before its last drain or resume do not count.",
                    ),
                ),
                ("boot_id", models.CharField(blank=True)),
                (
                    "labels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(), default=list, size=None
                    ),
                ),
                ("hostname", models.CharField(blank=True)),
                ("agent_version", models.CharField(blank=True)),
                ("vendor", models.CharField(blank=True)),
                ("simulated", models.BooleanField(default=False)),
                ("max_jobs", models.IntegerField(default=0)),
                ("port_base", models.IntegerField(default=0)),
                ("runs_images", models.BooleanField(default=False)),
                ("last_seen_at", models.DateTimeField(null=True)),
                ("driver_version", models.CharField(blank=True)),
                ("problem", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="OutboxMessage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha", models.CharField(blank=True, help_text="Set for a status.")),
                (
                    "number",
                    models.IntegerField(default=0, help_text="The pull request, for a comment."),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="A status's context, `report`, or `answer` and its comment."
                    ),
                ),
                ("body", models.JSONField()),
                ("queued_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "due_at",
                    models.DateTimeField(help_text="Null if there is nothing to send.", null=True),
                ),
                ("tries", models.IntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("comment_id", models.BigIntegerField(null=True)),
                (
                    "marker",
                    models.CharField(
                        blank=True, help_text="Set before the comment is first posted."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63, unique=True)),
                (
                    "labels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(), default=list, size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PoolCoverage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "sums",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        default=list,
                        help_text="The fields of `Totals`.",
                        size=None,
                    ),
                ),
                (
                    "patch_sums",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        help_text="Null with no diff.",
                        null=True,
                        size=None,
                    ),
                ),
                ("name", models.CharField()),
                ("complete", models.BooleanField()),
                (
                    "carried_from",
                    models.BigIntegerField(
                        help_text="The run that measured it instead.", null=True
                    ),
                ),
                (
                    "alone_count",
                    models.IntegerField(default=0, help_text="Lines that no other pool runs."),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="PullRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("title", models.TextField()),
                ("author", models.CharField()),
                ("url", models.CharField(blank=True)),
                ("is_open", models.BooleanField()),
                ("from_fork", models.BooleanField()),
                (
                    "head_name",
                    models.CharField(help_text="Its branch; `owner/name:branch` in a fork."),
                ),
                ("head_sha", models.CharField()),
                ("base_ref", models.CharField()),
                ("updated_at", models.DateTimeField(help_text="By GitHub's clock.")),
                (
                    "heads",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(),
                        default=list,
                        help_text="Every head that was seen.",
                        size=None,
                    ),
                ),
                ("approved_sha", models.CharField(blank=True)),
                (
                    "skips",
                    models.JSONField(default=dict, help_text="By commit and job, who skipped it."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("state", models.CharField(default="queued")),
                ("outcome", models.CharField(null=True)),
                (
                    "ref",
                    models.CharField(
                        help_text="As it was asked for; a branch goes by its short name."
                    ),
                ),
                ("commit", models.CharField()),
                ("subject", models.TextField()),
                ("author", models.TextField()),
                ("base_ref", models.CharField(blank=True, help_text="Set for a proposed change.")),
                ("base_commit", models.CharField(blank=True)),
                (
                    "head_commit",
                    models.CharField(
                        blank=True, help_text="What was merged into the base, if any."
                    ),
                ),
                (
                    "sources",
                    models.JSONField(default=list, help_text="The repository and its submodules."),
                ),
                (
                    "warnings",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                (
                    "coverage_policy",
                    models.JSONField(help_text="Null leaves it to the commit's files.", null=True),
                ),
                (
                    "purpose",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("base", "the failed tests on the base, in today's environment"),
                            ("node", "the failed tests on another node"),
                            ("repeat", "one test, many times"),
                            ("ignored", "the ignored tests"),
                            ("unpinned", "a pool without one of its pins"),
                        ],
                        help_text="Empty for the pipeline.",
                    ),
                ),
                (
                    "uploaded",
                    models.BooleanField(default=False, help_text="Its jobs ran elsewhere."),
                ),
                (
                    "without_pin",
                    models.CharField(blank=True, help_text="A package whose pin it does without."),
                ),
                (
                    "objections",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="Failed gates. Each keeps the run red.",
                        size=None,
                    ),
                ),
                (
                    "gates",
                    models.JSONField(
                        default=list,
                        help_text="Each with a name, whether it passed, and a sentence.",
                    ),
                ),
                (
                    "gates_excuse",
                    models.TextField(blank=True, help_text="Why failed gates do not count."),
                ),
                ("requested_by", models.CharField(blank=True)),
                ("idempotency_key", models.CharField(blank=True)),
                ("request_digest", models.CharField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "parent",
                    models.ForeignKey(
                        help_text="Who asked.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="experiments",
                        to="orchestrator.run",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="orchestrator.project",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("job_name", models.CharField()),
                (
                    "pool",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orchestrator.pool",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ServerPulse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("steady_since", models.DateTimeField()),
                ("last_beat_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                (
                    "first_name",
                    models.CharField(blank=True, max_length=150, verbose_name="first name"),
                ),
                (
                    "last_name",
                    models.CharField(blank=True, max_length=150, verbose_name="last name"),
                ),
                (
                    "email",
                    models.EmailField(blank=True, max_length=254, verbose_name="email address"),
                ),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(
                        default=django.utils.timezone.now, verbose_name="date joined"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("developer", "Developer"),
                            ("admin", "Admin"),
                        ],
                        default="viewer",
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "abstract": False,
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="Measurement",
            fields=[
                (
                    "attempt",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="measurement",
                        serialize=False,
                        to="orchestrator.attempt",
                    ),
                ),
                (
                    "rooted",
                    models.BooleanField(help_text="Whether its paths are the repository's."),
                ),
                (
                    "damaged",
                    models.BooleanField(help_text="Whether one of its reports could not be read."),
                ),
                (
                    "unmapped",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Diagnosis",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("category", models.CharField()),
                ("cause", models.TextField()),
                ("suggestion", models.JSONField(default=dict, help_text="By language.")),
                (
                    "excerpt",
                    models.JSONField(default=list, help_text="Pairs of line number and text."),
                ),
                (
                    "cause_line",
                    models.BigIntegerField(help_text="One of the excerpt's numbers.", null=True),
                ),
                (
                    "source",
                    models.TextField(
                        blank=True,
                        help_text="The excerpt is from 'log', a side log, or else a test's own text.",
                    ),
                ),
                (
                    "log_line",
                    models.BigIntegerField(
                        help_text="Where the job's log shows the cause.", null=True
                    ),
                ),
                (
                    "path",
                    models.TextField(
                        blank=True, help_text="The deepest frame in the project's own code."
                    ),
                ),
                ("line", models.IntegerField(null=True)),
                (
                    "touched",
                    models.CharField(
                        blank=True, help_text="'line' or 'file', if the change touched it."
                    ),
                ),
                (
                    "packages",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="That the error points at.",
                        size=None,
                    ),
                ),
                ("failures", models.IntegerField(help_text="How many it stands for.")),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="diagnoses",
                        to="orchestrator.attempt",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.failuregroup",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="attempt",
            name="environment",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="orchestrator.environment",
            ),
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("verdict", models.CharField()),
                (
                    "evidence",
                    models.JSONField(
                        help_text="Sentences, each by language, with a run that shows it."
                    ),
                ),
                (
                    "changes",
                    models.JSONField(
                        default=list, help_text="In the environment, likeliest first."
                    ),
                ),
                (
                    "experiment",
                    models.CharField(blank=True, help_text="What would settle an unknown verdict."),
                ),
                ("rerun_helps", models.BooleanField(null=True)),
                (
                    "card",
                    models.IntegerField(
                        help_text="For a node verdict that follows one card.", null=True
                    ),
                ),
                ("quarantined", models.BooleanField(default=False)),
                (
                    "tests",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="The first few, by name.",
                        size=None,
                    ),
                ),
                ("failure_count", models.IntegerField()),
                (
                    "diagnosis",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="findings",
                        to="orchestrator.diagnosis",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="GitHubLink",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="github",
                        serialize=False,
                        to="orchestrator.project",
                    ),
                ),
                ("repo", models.CharField(help_text="owner/name")),
                ("api_url", models.CharField(default="https://api.github.com")),
                ("token", models.TextField(blank=True, help_text="Encrypted.")),
                ("webhook_secret", models.TextField(blank=True, help_text="Encrypted.")),
                ("app_id", models.CharField(blank=True)),
                ("private_key", models.TextField(blank=True, help_text="The App's, encrypted.")),
                (
                    "poll_seconds",
                    models.IntegerField(default=0, help_text="0 leaves it to webhooks."),
                ),
                (
                    "branches",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(),
                        default=list,
                        help_text="Globs; empty means all.",
                        size=None,
                    ),
                ),
                (
                    "title_tags",
                    models.JSONField(default=dict, help_text="The pools that each tag chooses."),
                ),
                (
                    "site_url",
                    models.CharField(blank=True, help_text="For links, if no public URL is set."),
                ),
                ("paused_until", models.DateTimeField(help_text="By a rate limit.", null=True)),
                (
                    "paced_until",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="A second for each write."
                    ),
                ),
                (
                    "rejected_at",
                    models.DateTimeField(help_text="The last wrong signature.", null=True),
                ),
                ("polled_at", models.DateTimeField(null=True)),
                (
                    "poll_cursor",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="Comments since then."
                    ),
                ),
                (
                    "poll_memory",
                    models.JSONField(default=dict, help_text="What the last poll saw."),
                ),
                ("poll_error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="MainStatus",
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
                ("red", models.BooleanField(default=False)),
                (
                    "last_run",
                    models.BigIntegerField(default=0, help_text="An older run's news is stale."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FlakyDay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("flaky", models.IntegerField()),
                ("suspect", models.IntegerField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.project",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="failuregroup",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="groups",
                to="orchestrator.project",
            ),
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("actor", models.CharField()),
                ("action", models.CharField()),
                ("text", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "prefix",
                    models.CharField(help_text="The first characters, to tell tokens apart."),
                ),
                ("digest", models.CharField(unique=True)),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("read", "Read runs, logs and tests"),
                                ("run", "Also start, re-run and cancel"),
                                ("admin", "Everything, inline jobs included"),
                                ("enrol", "Only enrol lab nodes"),
                            ]
                        ),
                        size=None,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.project",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="attempt",
            name="job",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attempts",
                to="orchestrator.job",
            ),
        ),
        migrations.CreateModel(
            name="Card",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("index", models.IntegerField()),
                ("model", models.CharField(blank=True)),
                ("memory_total_mib", models.BigIntegerField(null=True)),
                ("memory_used_mib", models.BigIntegerField(null=True)),
                ("temperature_c", models.BigIntegerField(null=True)),
                ("utilisation_percent", models.BigIntegerField(null=True)),
                ("problem", models.TextField(blank=True)),
                (
                    "drain_reason",
                    models.TextField(blank=True, help_text="Empty unless it is drained."),
                ),
                (
                    "node",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cards",
                        to="orchestrator.node",
                    ),
                ),
            ],
            options={
                "ordering": ["index"],
            },
        ),
        migrations.AddField(
            model_name="attempt",
            name="node",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="attempts",
                to="orchestrator.node",
            ),
        ),
        migrations.CreateModel(
            name="NoticeHook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "format",
                    models.CharField(
                        choices=[("json", "Plain JSON"), ("feishu", "Feishu"), ("slack", "Slack")]
                    ),
                ),
                ("host", models.CharField(help_text="All of the address that may be shown.")),
                ("encrypted_url", models.TextField()),
                ("encrypted_secret", models.TextField(blank=True, help_text="Signs each message.")),
                (
                    "site",
                    models.CharField(
                        help_text="Where links lead if TESTYARD_PUBLIC_URL is not set."
                    ),
                ),
                ("last_sent_at", models.DateTimeField(null=True)),
                ("last_error", models.TextField(blank=True)),
                ("last_error_at", models.DateTimeField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        help_text="Null for the lab's.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.project",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("content", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "next_try_at",
                    models.DateTimeField(help_text="Null once sent, or given up.", null=True),
                ),
                ("tries", models.IntegerField(default=0)),
                ("sent_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "hook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="orchestrator.noticehook",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="node",
            name="pool",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="nodes",
                to="orchestrator.pool",
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="pool",
            field=models.ForeignKey(
                help_text="Null until a node fits.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="orchestrator.pool",
            ),
        ),
        migrations.CreateModel(
            name="IgnoredTrial",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("job_name", models.CharField()),
                ("pattern", models.TextField()),
                ("passed", models.IntegerField()),
                ("failed", models.IntegerField()),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.attempt",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.project",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orchestrator.pool",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunCoverage",
            fields=[
                (
                    "sums",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        default=list,
                        help_text="The fields of `Totals`.",
                        size=None,
                    ),
                ),
                (
                    "patch_sums",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        help_text="Null with no diff.",
                        null=True,
                        size=None,
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="coverage",
                        serialize=False,
                        to="orchestrator.run",
                    ),
                ),
                (
                    "complete",
                    models.BooleanField(
                        default=False, help_text="Only then is it a base or a trend."
                    ),
                ),
                (
                    "gaps",
                    models.JSONField(default=list, help_text="Each job that it lacks, and why."),
                ),
                (
                    "base_sums",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(), default=list, size=None
                    ),
                ),
                (
                    "base_distance",
                    models.IntegerField(default=0, help_text="Commits behind the fork point."),
                ),
                ("fork_point", models.CharField(blank=True)),
                ("lost_count", models.IntegerField(default=0)),
                (
                    "unmapped",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="The first thousand.",
                        size=None,
                    ),
                ),
                ("unmapped_count", models.IntegerField(default=0)),
                (
                    "results",
                    models.JSONField(default=list, help_text="Every gate's, decided or not."),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("package", models.CharField()),
                ("version", models.CharField()),
                ("owner", models.CharField()),
                ("reason", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                (
                    "announced_expiry",
                    models.DateTimeField(help_text="The last that was told of.", null=True),
                ),
                ("lifted_at", models.DateTimeField(null=True)),
                ("next_trial_at", models.DateTimeField()),
                ("trial_summary", models.TextField(blank=True)),
                ("can_go", models.BooleanField(default=False)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pins",
                        to="orchestrator.project",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orchestrator.pool",
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        help_text="Its latest unpinned run.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="orchestrator.run",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="jobs",
                to="orchestrator.run",
            ),
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        help_text="The state that was entered, or what someone asked for."
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("actor", models.CharField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "attempt",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="orchestrator.attempt",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="orchestrator.run",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="CommitCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.UUIDField(default=uuid.uuid4, help_text="Its run's idempotency key."),
                ),
                ("sha", models.CharField()),
                ("ref", models.CharField()),
                ("base_ref", models.CharField(blank=True)),
                (
                    "pools",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(),
                        default=list,
                        help_text="As the title's tags chose.",
                        size=None,
                    ),
                ),
                (
                    "hold",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("approval", "Approval"),
                            ("conflict", "Conflict"),
                            ("error", "Error"),
                            ("dropped", "Dropped"),
                        ],
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("changes", models.IntegerField(default=1)),
                (
                    "announced",
                    models.IntegerField(default=0, help_text="How many changes are in the outbox."),
                ),
                (
                    "pull",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checks",
                        to="orchestrator.pullrequest",
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="github_check",
                        to="orchestrator.run",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("pipeline", "Run the pipeline"),
                            ("ignored", "Try the ignored tests"),
                        ]
                    ),
                ),
                ("ref", models.CharField(blank=True, help_text="Empty is the default branch.")),
                ("cron", models.CharField()),
                ("next_at", models.DateTimeField(db_index=True)),
                ("last_error", models.TextField(blank=True)),
                (
                    "last_run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="orchestrator.run",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="schedules",
                        to="orchestrator.project",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=128)),
                ("encrypted_value", models.TextField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="secrets",
                        to="orchestrator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SeriesHealth",
            fields=[
                (
                    "series",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="health",
                        serialize=False,
                        to="orchestrator.series",
                    ),
                ),
                ("state", models.CharField()),
                ("reason", models.TextField()),
                ("runs", models.IntegerField()),
                ("clean_runs", models.IntegerField()),
                ("flakes", models.IntegerField()),
                ("rate", models.FloatField()),
                ("low", models.FloatField()),
                ("high", models.FloatField()),
                (
                    "proofs",
                    models.JSONField(
                        default=list, help_text="Pairs of a failed and a passed attempt."
                    ),
                ),
                (
                    "signatures",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(),
                        default=list,
                        help_text="Of the flakes with proof.",
                        size=None,
                    ),
                ),
                (
                    "lost_card_seconds",
                    models.FloatField(help_text="Its share of the re-runs after its flakes."),
                ),
                ("lost_runs", models.IntegerField(help_text="Runs that its flakes turned red.")),
            ],
        ),
        migrations.CreateModel(
            name="SeriesTiming",
            fields=[
                (
                    "series",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="timing",
                        serialize=False,
                        to="orchestrator.series",
                    ),
                ),
                ("recent", models.FloatField()),
                ("usual", models.FloatField()),
                ("samples", models.IntegerField()),
                (
                    "last_attempt",
                    models.BigIntegerField(help_text="So that a repeated ingest counts once."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "attempt_id",
                        "series_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("duration", models.FloatField()),
                (
                    "outcome",
                    models.SmallIntegerField(
                        choices=[(1, "SKIPPED"), (2, "PASSED"), (3, "FAILED"), (4, "ERROR")]
                    ),
                ),
                ("tries", models.SmallIntegerField()),
                (
                    "flaky",
                    models.BooleanField(help_text="It passed after a failed try in this attempt."),
                ),
                (
                    "attempt",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="orchestrator.attempt",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="orchestrator.series",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FailureText",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "attempt_id",
                        "series_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("message", models.TextField()),
                ("detail", models.TextField()),
                (
                    "attempt",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.attempt",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.series",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Failure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "aftermath",
                    models.BooleanField(
                        default=False, help_text="It only followed a device fault."
                    ),
                ),
                ("quarantined", models.BooleanField(default=False)),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="failures",
                        to="orchestrator.attempt",
                    ),
                ),
                (
                    "diagnosis",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.diagnosis",
                    ),
                ),
                (
                    "finding",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="orchestrator.finding",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.series",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Test",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                (
                    "digest",
                    models.UUIDField(help_text="Of the name, which can be too long for an index."),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tests",
                        to="orchestrator.project",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="series",
            name="test",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="series",
                to="orchestrator.test",
            ),
        ),
        migrations.CreateModel(
            name="Quarantine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner", models.CharField()),
                ("reason", models.TextField()),
                (
                    "signatures",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(),
                        default=list,
                        help_text="The known ways to fail.",
                        size=None,
                    ),
                ),
                ("automatic", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                (
                    "announced_expiry",
                    models.DateTimeField(help_text="The last that was told of.", null=True),
                ),
                ("lifted_at", models.DateTimeField(null=True)),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orchestrator.pool",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quarantines",
                        to="orchestrator.project",
                    ),
                ),
                (
                    "test",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quarantines",
                        to="orchestrator.test",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "digest",
                    models.CharField(help_text="Of all that it said and held, to know a repeat."),
                ),
                (
                    "file_digests",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(), default=list, size=None
                    ),
                ),
                (
                    "ci_run",
                    models.CharField(blank=True, help_text="The other system's name for its run."),
                ),
                ("ci_attempt", models.IntegerField(null=True)),
                ("pull_request", models.IntegerField(null=True)),
                (
                    "problems",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="Reports never written.",
                        size=None,
                    ),
                ),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to="orchestrator.attempt",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="UsageHour",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hour", models.DateTimeField()),
                ("card_seconds", models.FloatField()),
                ("attempts", models.IntegerField(help_text="Those that started in this hour.")),
                ("wait_seconds", models.FloatField(help_text="Their time in the queue, added up.")),
                (
                    "saved_card_seconds",
                    models.FloatField(db_default=0, help_text="By re-running only failures."),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.pool",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                (
                    "attempt",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="orchestrator.attempt",
                    ),
                ),
                (
                    "cards",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(), size=None
                    ),
                ),
                (
                    "slot",
                    models.IntegerField(help_text="Which of the node's blocks of ports it holds."),
                ),
                ("granted_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                (
                    "boot_id",
                    models.CharField(blank=True, help_text="The agent start that confirmed it."),
                ),
                (
                    "node",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="leases",
                        to="orchestrator.node",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HeldCard",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("index", models.IntegerField()),
                (
                    "node",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orchestrator.node",
                    ),
                ),
                (
                    "lease",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="orchestrator.lease",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AttemptFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField()),
                ("name", models.TextField()),
                (
                    "key",
                    models.CharField(help_text="Its name on disk: a hash of its kind and name."),
                ),
                ("size", models.BigIntegerField()),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="orchestrator.attempt",
                    ),
                ),
            ],
            options={
                "ordering": ["kind", "name"],
                "constraints": [
                    models.UniqueConstraint(fields=("attempt", "key"), name="one_file_a_name")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="diagnosis",
            index=models.Index(fields=["group", "-attempt"], name="sightings_of_group"),
        ),
        migrations.AddConstraint(
            model_name="diagnosis",
            constraint=models.UniqueConstraint(
                fields=("attempt", "group"), name="one_diagnosis_a_group"
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                condition=models.Q(("verdict", "node")), fields=["id"], name="blamed_on_nodes"
            ),
        ),
        migrations.AddField(
            model_name="pullrequest",
            name="link",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="pulls",
                to="orchestrator.githublink",
            ),
        ),
        migrations.AddField(
            model_name="outboxmessage",
            name="link",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="outbox",
                to="orchestrator.githublink",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="link",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="deliveries",
                to="orchestrator.githublink",
            ),
        ),
        migrations.AddField(
            model_name="commitcheck",
            name="link",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="checks",
                to="orchestrator.githublink",
            ),
        ),
        migrations.AddConstraint(
            model_name="flakyday",
            constraint=models.UniqueConstraint(fields=("project", "day"), name="one_count_a_day"),
        ),
        migrations.AddIndex(
            model_name="failuregroup",
            index=models.Index(fields=["project", "-last_seen_at"], name="recent_groups"),
        ),
        migrations.AddConstraint(
            model_name="failuregroup",
            constraint=models.UniqueConstraint(
                fields=("project", "signature"), name="one_group_a_signature"
            ),
        ),
        migrations.AddConstraint(
            model_name="card",
            constraint=models.UniqueConstraint(fields=("node", "index"), name="one_card_an_index"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("outcome", None)), fields=["state"], name="unfinished_attempts"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["node", "-id"], name="attempts_of_node"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["ended_at"], name="recent_card_use"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("ended_at__isnull", False), ("log_sealed", False)),
                fields=["id"],
                name="logs_to_seal",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("log_expired", False)),
                fields=["ended_at"],
                name="log_to_expire",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("files_expired", False)),
                fields=["ended_at"],
                name="files_to_expire",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("results_expired", False)),
                fields=["ended_at"],
                name="results_to_expire",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        (
                            "outcome__in",
                            [
                                "passed",
                                "failed",
                                "timed_out",
                                "infra_error",
                                "cancelled",
                                "skipped",
                            ],
                        ),
                        ("outcome__isnull", False),
                        ("state", "finished"),
                    ),
                    models.Q(
                        ("outcome__isnull", True),
                        ("state__in", ["queued", "running", "processing"]),
                    ),
                    _connector="OR",
                ),
                name="attempt_has_outcome_once_finished",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                fields=("job", "number"), name="one_attempt_a_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("outcome", None)),
                fields=("job",),
                name="one_unfinished_attempt_a_job",
            ),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(
                condition=models.Q(("next_try_at__isnull", False)),
                fields=["hook", "id"],
                name="unsent_notices",
            ),
        ),
        migrations.AddField(
            model_name="runcoverage",
            name="base",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="orchestrator.run",
            ),
        ),
        migrations.AddField(
            model_name="poolcoverage",
            name="coverage",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="pools",
                to="orchestrator.runcoverage",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "-id"], name="runs_of_project"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "purpose"], name="count_of_runs"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "ref", "-id"], name="runs_of_branch"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "commit"], name="runs_of_commit"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "base_commit"], name="changes_to_commit"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("outcome", None)), fields=["state"], name="unfinished_runs"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        (
                            "outcome__in",
                            [
                                "passed",
                                "failed",
                                "timed_out",
                                "infra_error",
                                "cancelled",
                                "skipped",
                            ],
                        ),
                        ("outcome__isnull", False),
                        ("state", "finished"),
                    ),
                    models.Q(
                        ("outcome__isnull", True),
                        ("state__in", ["queued", "running", "processing"]),
                    ),
                    _connector="OR",
                ),
                name="run_has_outcome_once_finished",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("project", "idempotency_key"),
                name="one_run_a_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="pin",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lifted_at", None)),
                fields=("project", "pool", "package"),
                name="one_pin_a_package_and_pool",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        (
                            "outcome__in",
                            [
                                "passed",
                                "failed",
                                "timed_out",
                                "infra_error",
                                "cancelled",
                                "skipped",
                            ],
                        ),
                        ("outcome__isnull", False),
                        ("state", "finished"),
                    ),
                    models.Q(
                        ("outcome__isnull", True),
                        ("state__in", ["queued", "running", "processing"]),
                    ),
                    _connector="OR",
                ),
                name="job_has_outcome_once_finished",
            ),
        ),
        migrations.AddConstraint(
            model_name="secret",
            constraint=models.UniqueConstraint(
                fields=("project", "name"), name="one_secret_a_name"
            ),
        ),
        migrations.AddField(
            model_name="serieshealth",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="orchestrator.project",
            ),
        ),
        migrations.AddField(
            model_name="seriestiming",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="orchestrator.project",
            ),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(fields=["series", "-attempt"], name="history_of_series"),
        ),
        migrations.AddIndex(
            model_name="failure",
            index=models.Index(fields=["series", "-attempt"], name="failures_of_series"),
        ),
        migrations.AddConstraint(
            model_name="test",
            constraint=models.UniqueConstraint(
                fields=("project", "digest"), name="one_test_a_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(
                fields=("test", "job_name", "pool"), name="one_series_a_place"
            ),
        ),
        migrations.AddConstraint(
            model_name="quarantine",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lifted_at", None)),
                fields=("test", "pool"),
                name="one_quarantine_a_test_and_pool",
            ),
        ),
        migrations.AddConstraint(
            model_name="usagehour",
            constraint=models.UniqueConstraint(
                fields=("hour", "pool", "project"), name="one_usage_row_an_hour"
            ),
        ),
        migrations.AddConstraint(
            model_name="lease",
            constraint=models.UniqueConstraint(fields=("node", "slot"), name="one_lease_a_slot"),
        ),
        migrations.AddConstraint(
            model_name="heldcard",
            constraint=models.UniqueConstraint(fields=("node", "index"), name="one_holder_a_card"),
        ),
        migrations.AddConstraint(
            model_name="pullrequest",
            constraint=models.UniqueConstraint(fields=("link", "number"), name="one_pull_a_number"),
        ),
        migrations.AddIndex(
            model_name="outboxmessage",
            index=models.Index(
                condition=models.Q(("due_at", None), _negated=True),
                fields=["due_at"],
                name="due_messages",
            ),
        ),
        migrations.AddConstraint(
            model_name="outboxmessage",
            constraint=models.UniqueConstraint(
                fields=("link", "sha", "number", "name"), name="one_message_a_place"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["link", "-id"], name="deliveries_of_project"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at", None), _negated=True),
                fields=["due_at"],
                name="due_deliveries",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(fields=("link", "guid"), name="one_delivery_a_guid"),
        ),
        migrations.AddIndex(
            model_name="commitcheck",
            index=models.Index(fields=["link", "sha"], name="checks_of_commit"),
        ),
        migrations.AddIndex(
            model_name="commitcheck",
            index=models.Index(fields=["link", "ref", "-id"], name="checks_of_branch"),
        ),
        migrations.AddIndex(
            model_name="commitcheck",
            index=models.Index(
                condition=models.Q(("changes__gt", models.F("announced"))),
                fields=["link"],
                name="checks_to_announce",
            ),
        ),
        migrations.AddConstraint(
            model_name="poolcoverage",
            constraint=models.UniqueConstraint(fields=("coverage", "name"), name="one_sum_a_pool"),
        ),
        migrations.AddIndex(
            model_name="serieshealth",
            index=models.Index(
                fields=["project", "state", "-lost_card_seconds"], name="costliest_series"
            ),
        ),
        migrations.AddIndex(
            model_name="seriestiming",
            index=models.Index(fields=["project", "-recent"], name="slowest_series"),
        ),
        migrations.AddIndex(
            model_name="seriestiming",
            index=models.Index(
                models.F("project"),
                django.db.models.expressions.CombinedExpression(
                    models.F("usual"), "-", models.F("recent")
                ),
                name="slowing_series",
            ),
        ),
    ]
