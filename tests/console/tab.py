"""A browser's tab, in which every kind of page is held to axe-core and must fit a phone."""

from tests.console.provider import npm_file

PHONE = {"width": 360, "height": 740}
_VIOLATIONS = """async () => {
    document.querySelectorAll("details").forEach(each => each.toggleAttribute("data-shut", !each.open));
    const shut = [...document.querySelectorAll("[data-shut]")];
    shut.forEach(each => each.open = true);
    const {violations} = await axe.run({preload: false, resultTypes: ["violations"]});
    const width = document.documentElement.scrollWidth;
    shut.forEach(each => each.open = false);
    return [violations.map(each => [each.id, each.nodes[0].html]), width];
}"""


class Tab:
    """It can reach loopback alone. Any other request, and any breach of the page's policy, is a fault."""

    def __init__(self, browser, url):
        self.url, self.faults, self.axe = f"{url}/console", [], npm_file("axe-core/axe.min.js").read_text()
        self.page = browser.new_page(viewport=PHONE)
        self.page.set_default_timeout(120_000)  # a busy machine is slow, which is no fault of the page
        self.page.route(lambda address: not address.startswith("http://127.0.0.1:"), self._refuse)
        self.page.on("console", lambda said: self.faults.append(said.text) if "Security Policy" in said.text else None)

    def _refuse(self, route):
        self.faults.append(route.request.url)
        route.abort()

    def sign_in(self, token):
        self.page.goto(self.url)
        self.page.get_by_text("Use a token instead").click()
        self.fill("Token", token)
        self.press("Sign in")

    def inspect(self):
        self.page.evaluate(self.axe)
        assert self.page.evaluate(_VIOLATIONS) == [[], PHONE["width"]], self.page.url

    def go(self, link):
        self._activate(self.page.get_by_role("link", name=link).first)

    def press(self, button):
        self._activate(self.page.get_by_role("button", name=button, exact=True))

    def _activate(self, control):
        """By the keyboard."""
        with self.page.expect_navigation():
            control.press("Enter")

    def unfold(self, summary):
        self.page.locator("summary", has_text=summary).press("Enter")

    def field(self, label):
        return self.page.get_by_label(label).locator("visible=true").first

    def fill(self, label, text):
        self.field(label).fill(text)

    def pick(self, label, option):
        self.field(label).select_option(option)

    def tick(self, name):
        self.page.get_by_role("checkbox", name=name).or_(self.page.get_by_role("radio", name=name)).first.press("Space")

    def attach(self, label, table):
        self.field(label).set_input_files(
            {"name": "cohort.csv", "mimeType": "text/csv", "buffer": table.write_csv().encode()}
        )

    def wait_for_result(self):
        self.page.get_by_role("heading", name="Sign-offs and notes").wait_for()
        self.page.wait_for_load_state()

    @property
    def text(self):
        return self.page.inner_text("main")
