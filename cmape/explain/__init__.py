"""Why a change was made, and why none is being made."""
