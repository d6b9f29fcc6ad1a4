"""From `.testyard.yml` and the hardware configs that it imports to a list of jobs."""

from orchestrator.parsers.pipeline.errors import PipelineError
from orchestrator.parsers.pipeline.load import PIPELINE_FILE, load_file, load_pipeline
from orchestrator.parsers.pipeline.plan import Pipeline
from orchestrator.parsers.pipeline.schema import json_schema
from orchestrator.parsers.pipeline.tree import Tree

__all__ = [
    "PIPELINE_FILE",
    "Pipeline",
    "PipelineError",
    "Tree",
    "json_schema",
    "load_file",
    "load_pipeline",
]
