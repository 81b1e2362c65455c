"""Tables as people save them, read as text and cast strictly by declared role."""
