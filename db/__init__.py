"""The workspace: its tables, migrations, queries and image store."""
