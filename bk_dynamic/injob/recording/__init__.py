"""Records what each test touches, on Python 3.12+. It travels into a job only under `reuse: tests`.

Every Python of the job loads it at start-up, so process.py and what it draws on import only built-in modules.
"""
