"""The Explain view, on services whose true changes are known."""

from harness import ANY_PORT, HOSTILE_NAMES
from simulation import SERVE, Simulation, during
from web_data import START, between


def test_the_button_explains_the_range_and_a_finding_leads_to_its_profile(page, served):
    page.open(served, view="profile", service="api", event="cpu", **between(280, 320)).click("#explain")
    assert page.state()["view"] == "explain"
    assert page.texts("#findings > li > p .summary")[0].startswith("In api, CPU time in slow rose from 0 to 0.4 cores")
    assert "no profiles of waits" in page.text("#not-seen")

    page.click("#findings a", "Compare")
    assert page.text("#causes p").startswith("slow is new, and takes 0.4 cores")
    page.driver.back()
    state = page.settle().click("#findings a", "Profile").state()
    assert (state["service"], state["function"], float(state["to"])) == ("api", "slow", START + 320)


def test_a_quiet_range_and_an_empty_one_say_so(page, served):
    assert page.open(served, view="explain", **between(120, 240)).text(".empty") == "Nothing stands out."
    assert page.open(served, view="explain", **between(-9000, -8000)).text(".empty") == "This range has no data."


def test_names_stay_text_and_smaller_findings_are_shown_on_request(page, db, start_daemon):
    simulated = Simulation(db)
    for number, name in enumerate([*HOSTILE_NAMES, "main.last"]):
        simulated.cpu(range(20, 140, 10), during(80, 140, {f"{SERVE};{name}": 2 - number / 4}), service=f"s{number}")
    page.open(start_daemon(flags=["--db", db.path, "--listen", ANY_PORT]).url, view="explain", **between(60, 120))
    assert all(
        name.split(";")[0] in text for name, text in zip(HOSTILE_NAMES, page.texts("#findings .summary"), strict=True)
    )
    assert "main.last" in page.click(".more").texts("#findings .summary")[-1]
