"""The API that lab nodes use. workers/protocol/messages.py describes it."""
