//! Records one GPU kernel launch from an unmodified program and replays it alone.
