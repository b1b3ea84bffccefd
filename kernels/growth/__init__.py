"""Growing one tree. `state` has the glossary; `grower` has the main loop."""
