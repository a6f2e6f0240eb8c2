//! The commands of docs/bug-reports.md.
