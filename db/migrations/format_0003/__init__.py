"""The steps of workspace format 0003, one module a subject. They run in the order that the revision lists."""
