"""SQLite and files: records, the audit log, jobs, sign-off and migrations."""
