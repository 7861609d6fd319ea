"""One step that decides tracks, in files, in streams and in the export."""
