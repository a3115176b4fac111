"""The methods of the intent in loop.yaml. Each action has the name and parameters of one in its Domain."""

import gtpyhop

gtpyhop.Domain("services")


def restart(state, service):
    state.healthy[service] = True
    return state


def fail_over(state, service, standby):
    if state.healthy[standby]:
        state.healthy[service] = True
        return state


def by_restart(state, service):
    if state.load[service] < 0.7:
        return [("restart", service)]


def by_failing_over(state, service):
    if others := [other for other in state.Service if other != service and state.healthy[other]]:
        return [("fail_over", service, min(others, key=state.load.get))]


gtpyhop.declare_actions(restart, fail_over)
gtpyhop.declare_task_methods("heal", by_restart, by_failing_over)
