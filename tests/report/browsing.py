"""Reading and working the report page in a browser."""

_MOST_TABS = 300


def listed(page):
    return page.locator(".item > summary code").all_inner_texts()


def opened(page):
    return page.locator(".item[open] > summary code").all_inner_texts()


def words(page, selector):
    """The text of every match, with single spaces."""
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def tab_to(page, selector):
    """Press Tab until the first match has the focus."""
    target = page.locator(selector).first.element_handle()
    for _ in range(_MOST_TABS):
        if target.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard does not reach {selector}")


def press(page, selector):
    """Press Enter on a control, which must be one that Tab stops at."""
    control = page.locator(selector).first
    assert control.evaluate("node => (node.focus(), node.tabIndex >= 0 && node.matches(':focus'))")
    page.keyboard.press("Enter")


def focus_is_on_screen(page):
    box = page.evaluate("document.activeElement.getBoundingClientRect().toJSON()")
    return -1 <= box["top"] < page.viewport_size["height"]
