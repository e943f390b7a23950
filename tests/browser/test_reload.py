"""The open page, while the appliance is reloaded."""

from support.appliance import IDLE_CONFIG, Appliance
from support.reloading import reload

GROWN = IDLE_CONFIG.replace("{name: end,", "{name: middle, stream: app, type: middle, id: id}, {name: end,") + """
  - {name: noon, steps: [{name: a, stream: app, type: a, id: id}, {name: b, stream: app, type: b, id: id}]}
"""


def test_a_signed_in_page_shows_a_refusal_and_then_the_new_paths(browser):
    appliance = Appliance(IDLE_CONFIG)
    appliance.add_user("ann", "a long enough password")
    with appliance, browser.page(appliance.url) as page:
        page.goto("/")
        page.getByLabel("Name").fill("ann")
        page.getByLabel("Password").fill("a long enough password")
        page.getByRole("button", name="Sign in").click()
        page.getByRole("region", name="work").waitFor()

        reload(appliance, GROWN.replace("20ms", "'<b>soon</b>'"), status=2)
        refusal = page.getByText("The last reload was refused.")
        refusal.waitFor()
        assert "got '<b>soon</b>'" in page.locator(".banners").innerText()
        assert page.getByRole("region", name="noon").count() == 0

        reload(appliance, GROWN + "name: other")
        page.getByRole("region", name="noon").waitFor()
        page.getByRole("region", name="work").getByText("middle").first().waitFor()
        refusal.waitFor(state="hidden")
        assert "Changes to these keys are not in force: name" in page.locator(".banners").innerText()
