"""Times jaxfs beside a peer, which is the best alternative for the same job."""
