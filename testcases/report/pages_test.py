"""Clicks and types in the two pages, in headless Chromium. The first argument is abide; SCREENSHOTS may name a folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

ABIDE = str(Path(sys.argv.pop(1)).resolve())
COURSE = Path(__file__).resolve().parents[2] / "examples/course"
MARKUP = "</script></template><img src=x onerror=document.title=1><script>document.title=1</script><!--"
LONG_RUN = """.globl main
main: stp x29, x30, [sp, #-16]!
    ldr x9, =200000
1:  subs x9, x9, #1
    b.ne 1b
    bl f
    ldr x9, =200000
2:  subs x9, x9, #1
    b.ne 2b
    ldp x29, x30, [sp], #16
    ret
.globl f
f:  mov x23, #0x77
    ret
"""


class Pages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
        for flag in ["--headless", "--disable-gpu", "--window-size=1280,900", *quiet] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "course"
        shutil.copytree(COURSE, self.folder)

    def tearDown(self):
        self.assertEqual([each for each in self.browser.get_log("browser") if each["level"] == "SEVERE"], [])

    def abide(self, *words, status=0, typed=""):
        done = subprocess.run([ABIDE, *words], cwd=self.folder, input=typed, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)

    def open(self, name):
        self.browser.get((self.folder / name).as_uri())

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """As they are shown, with single spaces, and with one after a line's number."""
        shown = [each for each in self.all(selector) if each.is_displayed()]
        numbers = ["".join(number.text for number in each.find_elements(By.CSS_SELECTOR, ":scope > .number")) for each in shown]
        return [" ".join(f"{number} {each.text.removeprefix(number)}".split()) for each, number in zip(shown, numbers)]

    def click(self, selector, words=""):
        next(each for each in self.all(selector) if words in each.text).click()

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def assert_at(self, line):
        self.assertEqual(self.texts(".current"), [line])

    def take_picture(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.browser.save_screenshot(f"{folder}/{name}.png")

    def test_replay_steps_both_ways_by_keyboard(self):
        self.abide("run", "solution/triangle.s", "--replay", "run.html", typed="10")
        self.open("run.html")
        self.assert_at("11 stp x29, x30, [sp, #-16]!")
        self.assertIn("undefined", self.texts("#x9")[0])
        self.press(Keys.RIGHT)
        self.assertEqual([each.get_attribute("id") for each in self.all("#registers .changed")], ["sp"])
        self.assertEqual(self.texts("#stack button"), ["main (16 bytes)"])
        self.assertEqual(self.texts("#stack td:last-child"), ["saved x29", "saved x30"])
        self.click("#source div", "bl triangle")
        self.assertEqual(self.texts("#x0") + self.texts("#output"), ["x0 0xa 10", "n?"])
        self.assertIn("+0 0xa 10", self.texts("#data tr"))
        self.press(Keys.RIGHT)
        self.assertEqual(self.texts("#stack button"), ["triangle (0 bytes)", "main (16 bytes)"])
        self.press("o")
        self.assert_at("20 mov x1, x0")
        self.assertEqual(self.texts("#x0"), ["x0 0x37 55"])
        self.press(Keys.UP)
        self.assert_at("19 bl triangle")
        self.press(Keys.END)
        self.assertEqual(self.texts("#output"), ["n? The sum is 55"])
        self.press(Keys.HOME, Keys.LEFT)
        self.assertEqual(self.texts("#data .frame") + [self.all("#output")[0].text], [""])

    def test_replay_of_a_call_on_macos_shows_flags_and_output(self):
        (self.folder / "f.s").write_text(".globl _f\n.p2align 2\n_f: stp x29, x30, [sp, #-16]!\nmov x29, sp\ncmp x0, x0\nbl _puts\nldp x29, x30, [sp], #16\nret\n")
        self.abide("call", "f.s", "--proto", "void f(const char *s)", "--replay", "run.html", "--", "hello")
        self.open("run.html")
        self.assertIn("undefined", self.all("#flags")[0].get_attribute("class"))
        self.press(Keys.RIGHT * 3)
        self.assertEqual(self.texts("#flags span"), ["N=0", "Z=1", "C=1", "V=0"])
        self.assertIn('"hello"', self.texts("#data")[0])
        self.click("#forward")
        self.assertEqual(self.texts("#output"), ["hello"])

    def test_a_long_replay_keeps_the_steps_that_lead_to_the_finding(self):
        (self.folder / "long.s").write_text(LONG_RUN)
        self.abide("run", "long.s", "--replay", "run.html", status=86)
        self.open("run.html")
        self.assertIn("steps that lead to the finding", self.texts("#notice")[0])
        self.click("#events button")
        self.assert_at("13 f: mov x23, #0x77")
        self.assertEqual(self.texts("#x9")[0].split()[1], "0x0")
        self.press(Keys.HOME)
        self.assertEqual(self.texts("#stack button"), ["main (16 bytes)"])
        self.assertIn(self.texts("#x9")[0].split()[2], ("49998", "49999"))

    def test_feedback_has_a_replay_of_the_first_visible_failure_only(self):
        lab = self.folder / "lab.toml"
        lab.write_text(lab.read_text().replace("default = 1", ""))
        (self.folder / "submissions/onestudent_101_5001_list.s").write_text((COURSE / "solution/list.s").read_text().replace("2:  mov x0, x21", "2:  cmp x21, #0\ncsel x0, x21, x19, ne"))
        self.abide("grade", "lab.toml", "submissions", "--feedback", "out", "--replays")
        self.assertEqual(sorted(each.name for each in (self.folder / "out").glob("*.html")), ["threestudent.html", "twostudent.html"])
        for page in (self.folder / "out").iterdir():
            self.assertNotRegex(page.read_text(), "987654|f1206|an empty list")
        self.open("out/twostudent.html")
        self.press("f")
        self.assert_at("18 stp x9, x21, [x0]")
        self.assertIn("heap, 8 bytes", self.texts("#x0")[0])
        self.press(Keys.LEFT, Keys.RIGHT)
        self.take_picture("replay")

    def test_a_students_text_stays_text(self):
        source = f'.globl main\nmain: str x30, [sp, #-16]! // {MARKUP}\nadr x0, words\nbl puts\nmov x23, #0x77\nldr x30, [sp], #16\nret\n.data\nwords: .asciz "{MARKUP}"\n'
        (self.folder / "<img src=x>.s").write_text(source)
        (self.folder / "one.toml").write_text("files = ['f.s']\n[[test]]\nstdout = 'x'\n")
        self.abide("run", "<img src=x>.s", "--replay", "run.html", status=86)
        self.abide("grade", "one.toml", "<img src=x>.s", "--html", "class.html")
        for page, reveal, places in (("run.html", "#last", ["#source", "#output", "#data"]), ("class.html", "tbody button", [".source"])):
            self.open(page)
            self.click(reveal)
            for place in places:
                self.assertIn(MARKUP, self.texts(place)[0])
            self.assertEqual(self.all("img"), [])
            self.assertNotEqual(self.browser.title, "1")

    def test_the_grid_sorts_filters_and_opens_a_source(self):
        self.abide("grade", "lab.toml", "submissions", "--html", "class.html")
        self.open("class.html")
        self.take_picture("class")
        self.click("thead button", "Mark")
        self.assertEqual(self.texts("tbody th"), ["threestudent", "twostudent", "onestudent"])
        self.press(Keys.ENTER)
        self.assertEqual(self.texts("tbody b"), ["10", "7", "4"])
        Select(self.all("#shown")[0]).select_by_visible_text("lost points in speed")
        self.assertEqual(self.texts("tbody th"), ["twostudent", "threestudent"])
        self.all("#search")[0].send_keys("HEAP")
        self.assertEqual(self.texts("tbody th"), ["twostudent"])
        self.click("tbody button", "twostudent")
        self.assertEqual(self.texts(".marked"), ["18 stp x9, x21, [x0]"])
        self.take_picture("student")
        self.press(Keys.ESCAPE)
        self.assertEqual(self.texts("dialog"), [])

    def test_a_thousand_students_and_a_stack_frame(self):
        shutil.copytree(COURSE.parent / "labs/linux", self.folder, dirs_exist_ok=True)
        self.abide("grade", "lab.toml", "submissions/right", "submissions/frame-too-small", "--json", "two.json")
        book = json.loads((self.folder / "two.json").read_text())
        book["submissions"] = [book["submissions"][number % 2] | {"name": f"s{number}"} for number in range(1000)]
        (self.folder / "all.json").write_text(json.dumps(book))
        self.abide("merge", "all.json", "--html", "class.html")
        self.open("class.html")
        self.assertEqual(self.all(".source"), [])  # None is laid out before it is opened.
        self.all("#search")[0].send_keys("s998")
        self.assertEqual(self.texts("#count"), ["1 of 1000 shown"])
        self.click("tbody tr:not([hidden]) button")
        self.assertGreater(self.all(".frame .hit")[0].size["width"], 50)


if __name__ == "__main__":
    unittest.main()
