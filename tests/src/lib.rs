//! The harness that records and replays the test programs on every vendor.
