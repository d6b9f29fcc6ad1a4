"""Pure logic: no Django, no clock, no I/O."""
