"""The page in Chromium, against real daemons."""

import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.service.networks import route
from tests.service.web.sites import FIRST, FLOW, IMAGE, NODES, READER, SCRIPT, SECOND, code_for, log_in

pytestmark = pytest.mark.xdist_group("web")


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(page, place):
    return page.locator("#map .link").nth(place)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def links_down(daemon):
    return [each["name"] for each in daemon.items("facts/Link") if not each["up"]]


def tab_to(page, locator):
    for _ in range(80):
        page.keyboard.press("Tab")
        if locator.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {locator}")


def test_the_printed_link_logs_in_once_and_the_browser_never_holds_the_token(page, daemon):
    printed = re.search(r"open (\S+)", daemon.log)[1]
    page.goto(printed)
    expect(page.locator("#state")).to_contain_text("running")
    assert page.url == f"{daemon.url}/"
    assert daemon.token not in daemon.log + page.evaluate("JSON.stringify(localStorage)")
    assert not page.context.cookies()

    button(page, "Log out").click()
    expect(page.locator("#login")).to_be_visible()
    page.goto(printed)
    expect(page.locator("#login-error")).to_contain_text("used up")
    expect(page.locator("main")).to_be_hidden()


def test_a_click_fails_a_link_and_the_repair_opens_to_its_plan_with_hostile_names_as_text(page, daemon):
    log_in(page, daemon)
    expect(link(page, 0)).to_have_class("link busy")
    expect(page.locator("#map .load")).to_have_text(["75%", "75%"])
    corners = [middle(node) for node in page.locator("#map .node").all()]
    assert (corners[0][0] < corners[1][0], corners[1][1] < corners[2][1]) == (True, True)

    page.mouse.click(*middle(link(page, 0)))
    expect(link(page, 0)).to_have_class(re.compile("down"))
    expect(page.locator("#map .cross")).to_have_count(1)
    expect(link(page, 2)).to_have_class("link busy")
    assert (links_down(daemon), route(daemon, FLOW)) == ([FIRST], [NODES[0], NODES[3], NODES[2]])

    page.locator("#timeline .change", has_text=FLOW).first.click()
    expect(page.locator(".tree > .task").first).to_contain_text(f"recover({FLOW})")
    expect(page.locator(".tree .task .step").first).to_contain_text(SCRIPT)
    expect(page.locator("dialog [data-key='What broke']")).to_contain_text("flow.connected")
    assert page.locator("main img, dialog img, body script, [onload]").count() == 0
    page.keyboard.press("Escape")

    page.mouse.click(*middle(link(page, 0)))
    expect(page.locator("#map .cross")).to_have_count(0)
    assert links_down(daemon) == []


def test_keys_alone_find_fail_and_heal_a_link_pause_the_loop_and_change_the_theme(page, daemon):
    log_in(page, daemon)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    tab_to(page, button(page, "Pause"))
    page.keyboard.press("Enter")
    expect(page.locator("#banners")).to_contain_text("The loop is paused by admin")
    page.keyboard.press("Enter")
    expect(page.locator("#banners")).to_be_empty()
    tab_to(page, page.locator("#theme"))
    page.keyboard.press("Enter")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light

    page.keyboard.type("/BOTT\n")
    expect(page.locator("#picked")).to_contain_text("link bottom: up")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#picked")).to_contain_text(f"link {SECOND}")
    for down in ([SECOND], []):
        page.keyboard.press("Enter")
        expect(page.locator("#map .cross")).to_have_count(len(down))
        assert links_down(daemon) == down


def test_on_a_phone_a_slice_shows_with_its_profit_and_its_admission_can_be_undone(page, daemon):
    booked = daemon.post("slices", name=SCRIPT, tenant=IMAGE * 7, sst=3, duration="10m", price=500).json()
    page.set_viewport_size({"width": 360, "height": 740})
    log_in(page, daemon)
    cells = page.locator("#slice-list td")
    expect(cells).to_have_text([SCRIPT, IMAGE * 7, "MIoT", "10 min", f"{booked['profit']:.0f}"])
    expect(page.locator("#profit .curve")).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.locator("#timeline .change", has_text="slices-decided").first.click()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("dialog .head .badge")).to_have_text("undone")
    expect(page.locator("#slice-list")).to_have_text("No slice is admitted.")


def test_a_token_that_only_reads_logs_in_by_the_form_and_is_offered_nothing_to_change(page, daemon):
    page.goto(daemon.url)
    for token, place, words in [("wrong", "#login-error", "does not know"), (READER, "#state", "read only")]:
        page.get_by_label("Or give a token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(place)).to_contain_text(words)
    expect(link(page, 3)).to_be_attached()
    page.mouse.click(*middle(link(page, 3)))
    expect(page.locator("#card")).to_contain_text("left")
    expect(page.locator("button", has_text=re.compile("^(Pause|Fail this)"))).to_have_count(0)
    assert READER not in page.evaluate("JSON.stringify(localStorage)")


def test_three_hundred_nodes_with_no_coordinates_are_spread_out_and_can_be_searched_and_panned(page, daemon):
    pairs = [(n, n + 1) for n in range(300) if n % 20 != 19] + [(n, n + 20) for n in range(280)]
    nodes = {"name": [f"n{n}" for n in range(300)], "position": [[]] * 300}
    links = {"name": [f"{a}-{b}" for a, b in pairs], "capacity": [1e9] * len(pairs)}
    links["a"], links["b"] = zip(*pairs, strict=True)
    overview = daemon.get("web/overview")
    overview["network"]["links"]["utilisation"] = [0.1] * len(pairs)
    grid = {"shape": overview["network"]["shape"], "nodes": nodes, "links": links}
    page.route("**/web/map", lambda route: route.fulfill(json=grid))
    page.route("**/web/overview*", lambda route: route.fulfill(json=overview))
    log_in(page, daemon)
    expect(page.locator("#map .node[cx]")).to_have_count(300)
    spots = page.locator("#map .node").evaluate_all("all => all.map(n => [n.cx.baseVal.value, n.cy.baseVal.value])")
    lengths = [math.dist(spots[a], spots[b]) for a, b in pairs]
    assert max(lengths) < 3 * min(math.dist(a, b) for place, a in enumerate(spots) for b in spots[:place])

    page.keyboard.type("/n19\n")
    expect(page.locator("#map .name").first).to_have_text("n19")
    x, y = middle(page.locator("#map"))
    found = page.locator("#map .node.picked")
    assert math.dist(middle(found), (x, y)) < 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100, y + 50)
    page.mouse.up()
    daemon.wait_for(lambda: math.dist(middle(found), (x + 100, y + 50)) < 2)


def test_approve_all_names_the_last_proposal_that_the_page_has_counted(page, plain_daemon):
    last = max(change["id"] for change in plain_daemon.wait_for(lambda: _both(plain_daemon)))
    log_in(page, plain_daemon)
    # The daemon is shared, so the request is not let through.
    page.route("**/proposals/approve", lambda route: route.fulfill(json={"changes": {"done": 2}, "setbacks": []}))
    with page.expect_request("**/api/v1/proposals/approve") as sent:
        button(page, "Approve all").click()
    assert sent.value.post_data_json == {"through": last}
    expect(page.locator("#toast")).to_have_text("Changes: 2 done.")


def test_a_loop_with_no_network_shows_its_objects_and_takes_approval_refusal_and_undo(page, plain_daemon):
    ids = {change["subject"][0]: change["id"] for change in plain_daemon.wait_for(lambda: _both(plain_daemon))}
    log_in(page, plain_daemon)
    expect(page.locator("#object-list tr", has_text=IMAGE)).to_contain_text("services-healthy")
    expect(page.locator("#intent-list")).to_contain_text("2 broken")
    for absent in ("#network", "#slices"):
        expect(page.locator(absent)).to_be_hidden()

    for name, verb, status in [(IMAGE, "Approve", "done"), ("mail", "Reject", "refused")]:
        button(page, f"{verb} change {ids[name]}").dblclick(delay=200)
        expect(page.locator(f"#timeline [data-change='{ids[name]}'] .badge")).to_have_text(status)
    expect(page.locator("#approvals")).to_be_empty()
    expect(page.locator("#curve .key li")).to_have_text(["Earned 9", "Planner alone 9"])
    page.get_by_label("Only changes with this status").select_option("done")
    expect(page.locator("#timeline .change")).to_have_count(1)

    page.locator("#timeline .change").click()
    button(page, f"Undo change {ids[IMAGE]}").click()
    expect(page.locator("dialog #toast")).to_contain_text("cannot be undone")
    # The row that opened the change is replaced, as it is when a proposal is approved from there.
    page.locator("#timeline li").evaluate("row => row.replaceWith(row.cloneNode(true))")
    page.keyboard.press("Escape")
    expect(page.locator("#timeline .change")).to_be_focused()


def test_an_object_that_the_status_leaves_out_is_marked_too_and_a_silent_backend_greys_the_page(page, plain_daemon):
    status = plain_daemon.get("status") | {"blind": True}
    (intent,) = status["intents"]
    whole = intent | {"broken": 1, "violations": [{"subject": ["mail"], "since": 0, "why": ""}]}
    intent |= {"broken": 1, "violations": []}
    page.route("**/v1/status", lambda route: route.fulfill(json=status))
    page.route("**/v1/intents/services-healthy?*", lambda route: route.fulfill(json=whole))
    log_in(page, plain_daemon)
    expect(page.locator("#object-list tr", has_text="mail")).to_contain_text("services-healthy")
    expect(page.locator("main")).to_have_class("stale")


def _both(daemon):
    proposals = daemon.get("status")["proposals"]
    return len(proposals) == 2 and proposals


def test_the_page_says_that_the_daemon_is_away_and_goes_on_by_itself_after_a_restart(page, plain_daemon):
    log_in(page, plain_daemon)
    plain_daemon.stop()
    expect(page.locator("#banners")).to_contain_text("The daemon is away")
    expect(page.locator("main")).to_have_class("stale")
    plain_daemon.listen = plain_daemon.url.removeprefix("http://")
    plain_daemon.start()
    expect(page.locator("#state")).to_contain_text("running")
    expect(page.locator("#banners")).to_be_empty()


class _Stranger(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>another site</title><body>")

    def log_message(self, *_):
        pass


_TRIES = """async ([url, code]) => {
  const outcome = (path, options) => fetch(url + path, options).then((answer) => answer.type, () => "blocked");
  const loaded = (tag, path) => new Promise((resolve) => document.body.append(Object.assign(
    document.createElement(tag), {src: url + path, onload: () => resolve("loaded"), onerror: () => resolve("blocked")}
  )));
  await loaded("iframe", "/");
  return [
    localStorage.length,
    await outcome("/api/v1/status", {credentials: "include"}),
    await outcome("/metrics"),
    await outcome("/api/v1/sessions", {method: "POST", headers: {Authorization: `Bearer ${code}`}}),
    await outcome("/api/v1/pause", {method: "POST", mode: "no-cors", credentials: "include", body: "{}"}),
    await loaded("script", "/web/api.js"),
  ];
}"""


def test_another_origin_in_a_browser_that_is_logged_in_can_neither_read_nor_act_nor_frame_the_page(page, daemon):
    log_in(page, daemon)
    acts = daemon.items("acts")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Stranger) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            outcomes = page.evaluate(_TRIES, [daemon.url, code_for(daemon)])
        finally:
            server.shutdown()
    assert outcomes == [0, "blocked", "blocked", "blocked", "opaque", "blocked"]
    assert not [frame for frame in page.frames if frame.url.startswith(daemon.url)]
    assert (daemon.items("acts"), daemon.get("status")["paused"]) == (acts, None)
    page.goto(daemon.url)
    expect(page.locator("#state")).to_contain_text("running")
