"""The console over HTTP, without a browser."""

from bs4 import BeautifulSoup
from starlette.testclient import TestClient


def parsed(reply):
    return BeautifulSoup(reply.text, "html.parser")


def alert(reply):
    return parsed(reply).select_one("[role=alert] p").text


class Visitor:
    """One cookie jar. With a driver, it signs in with that driver's token."""

    def __init__(self, admin, driver=None, root_path="", **options):
        self.http = TestClient(admin.http.app, root_path=root_path, **options)
        self.base = f"{root_path}/console"
        self.read_form_token("/sign-in")
        if driver:
            self.sign_in(driver.token)

    def read_form_token(self, path):
        self.form_token = parsed(self.get(path)).select_one("[name=form_token]")["value"]

    def sign_in(self, token, **fields):
        self.read_form_token("/sign-in")
        reply = self.post("/sign-in", token=token, **fields)
        if reply.status_code == 303:
            self.read_form_token("/projects")
        return reply

    def get(self, path, **query):
        return self.http.get(self.base + path, params=query or None, follow_redirects=False)

    def post(self, path, headers=None, file=None, **fields):
        fields, files = {"form_token": self.form_token} | fields, file and {"file": ("cohort.csv", file)}
        return self.http.post(self.base + path, data=fields, files=files, headers=headers, follow_redirects=False)

    def follow(self, reply):
        assert reply.status_code == 303, reply.text
        return self.http.get(reply.headers["location"])

    @property
    def is_signed_in(self):
        return self.get("/projects").status_code == 200
