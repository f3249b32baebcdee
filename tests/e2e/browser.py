"""Opens a page in a real browser, which is kept off the network."""
import html
import json
import os
import re

from harness import need, run


def evaluate(page, expression, width=1280):
    """The value of a JavaScript expression in a copy of the page, once it is laid out."""
    need("chromium")
    copy = page.with_name("probed-" + page.name)
    copy.write_text(page.read_text() + f"<script>document.title = JSON.stringify({expression})"
                    "</script>")
    alone = ["unshare", "--net"]
    if os.geteuid() != 0 or run(*alone, "true", check=False).returncode != 0:
        alone = []
    dom = run(*alone, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-zygote",
              "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
              f"--user-data-dir={page.parent}/profile", f"--window-size={width},900", "--dump-dom",
              copy.as_uri(), env={"HOME": page.parent}).stdout
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", dom, re.S)[1]))
