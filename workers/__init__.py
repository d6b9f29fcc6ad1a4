"""The lab node. It imports no Django and holds no database credentials."""
