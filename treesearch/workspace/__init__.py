"""What a user's workspace holds: its config, its storage, search records and leases."""

from treesearch.workspace.location import Where, Workspace, checked_name

__all__ = ["Where", "Workspace", "checked_name"]
