"""Every method of jaxfs on six kinds of table, cold and warm, each beside a peer."""
