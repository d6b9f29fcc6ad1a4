"""From `.testyard.yml` and the hardware configs that it imports to a list of jobs."""

from orchestrator.domain.globs import touches
from orchestrator.parsers.pipeline.errors import PipelineError, printable
from orchestrator.parsers.pipeline.load import PIPELINE_FILE, load_file, load_pipeline
from orchestrator.parsers.pipeline.plan import Pipeline
from orchestrator.parsers.pipeline.schema import json_schema
from orchestrator.parsers.pipeline.tree import Tree
from orchestrator.parsers.pipeline.yaml_reader import MAX_FILE_BYTES

__all__ = [
    "MAX_FILE_BYTES",
    "PIPELINE_FILE",
    "Pipeline",
    "PipelineError",
    "Tree",
    "json_schema",
    "load_file",
    "load_pipeline",
    "printable",
    "touches",
]
