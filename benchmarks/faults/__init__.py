"""The fault run: clients take studies through a cluster whose processes, database and storage keep being killed."""
