"""Reads a page that --plot wrote: its contents, or what a browser makes of them."""

import json
import re


def contents_of(path):
    return json.loads(re.search(r'id="contents">(.*?)</script>', path.read_text(), re.DOTALL)[1])


class Tab:
    def __init__(self, browser, path, width, **options):
        self.page = browser.new_context(viewport={"width": width, "height": 800}, **options).new_page()
        self.errors, self.requests = [], []
        self.answer = None  # the JSON that a request gets; None refuses it
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.context.route(lambda url: url != path.as_uri(), self._intercept)
        self.page.set_default_timeout(60_000)
        self.page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            self.page.wait_for_selector("body[data-ready]")

    def _note(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def _intercept(self, route):
        self.requests.append(route.request.url)
        if self.answer is None:
            route.abort()
        else:
            route.fulfill(json=self.answer, headers={"Access-Control-Allow-Origin": "*"})

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def column(self, heading, listing="#list"):
        number = self.texts(f"{listing} th").index(heading) + 1
        return self.texts(f"{listing} td:nth-child({number})")

    def plot(self, expression):
        return self.page.evaluate(f"document.getElementById('plot').{expression}")

    def until(self, condition):
        """Waits for a condition on `plot`."""
        self.page.wait_for_function(f"(plot => {condition})(document.getElementById('plot'))")

    def record_events(self, *names):
        """Sets `events[name]` in the page whenever the plot sends one of these."""
        listen = "(name) => plot.on(name, () => (events[name] = true))"
        self.page.evaluate(f"(names) => {{ window.events = {{}}; names.forEach({listen}) }}", names)

    def wait_for_frames(self):
        for _ in range(4):
            self.page.evaluate("new Promise(requestAnimationFrame)")

    def ranges(self):
        return self.plot("layout.xaxis.range"), self.plot("layout.yaxis.range")

    def point_at(self, x, y):
        """Moves the mouse to a place in the plot's own coordinates."""
        box, ((left, right), (bottom, top)) = self.page.locator("#plot .nsewdrag").bounding_box(), self.ranges()
        across, down = (x - left) / (right - left), (top - y) / (top - bottom)
        self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def touch(self, *steps):
        """Puts fingers down, moves them and lifts them. Each step has an (x, y) for each finger."""
        session = self.page.context.new_cdp_session(self.page)
        for kind, fingers in zip(["Start", *["Move"] * (len(steps) - 1), "End"], [*steps, []], strict=True):
            points = [{"x": x, "y": y} for x, y in fingers]
            session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    def tooltip(self):
        self.page.wait_for_selector("#tooltip")
        return dict(zip(self.texts("#tooltip dt"), self.texts("#tooltip dd"), strict=True))
