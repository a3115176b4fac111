"""The HTTP API. A handler never touches the loop itself: it hands a function to the desk."""
