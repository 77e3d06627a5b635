"""What recording adds to a job, in CPU time, children included."""

import resource


def measure(project, rounds):
    files = project.files()
    tests = len(project.run(files).ran)  # This also compiles everything.
    pairs = [[_cpu(project, files, recording) for recording in (False, True)] for _ in range(rounds)]
    plain, recorded = map(min, zip(*pairs, strict=True))
    each = (recorded - plain) / tests
    more = f"{recorded / plain - 1:.1%} more, {each * 1000:.1f} ms a test"
    print(f"{tests} tests: {plain:.2f} s, recorded {recorded:.2f} s; {more}; all rounds: {pairs}")


def _cpu(project, files, recording):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    project.run(files, recording=recording)
    return round(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, 2)
