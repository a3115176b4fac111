"""The compiled model of slice admission, which the daemon, the twin and the studies all run.

Numba's cache notices an edit only in the file of the kernel that is called, so after changing a kernel that others
call, delete this folder's `__pycache__` and those of the studies.
"""
