"""Large tables and large trees: ranks on disk, a limit on memory, and one tree shared among threads."""
