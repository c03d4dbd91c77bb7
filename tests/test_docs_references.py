"""What the manual names exists, and what exists is named."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml

from summexp.config import Config, flatten, groups
from tests import manual
from tests.commands import ROOT
from tests.test_config import config_of

SETTINGS_PAGE = "docs/settings.md"
# An empty mapping has no leaves to flatten.
SETTINGS = {*flatten(Config()), "preset", "doc_type.slots", "doc_type.categories"}
SECTIONS = {name.partition(".")[0] for name in SETTINGS if "." in name}
RUN_PARAMS = {"data.digest", "model.revision"}
FILE_NAME = re.compile(r".*\.(csv|jsonl?|safetensors|py|md|yaml)")

every_page = pytest.mark.parametrize("page", manual.PAGES)


def linked(page, target):
    path = unquote(target.partition("#")[0])
    return Path(os.path.normpath(Path(page).parent / path)).as_posix() if path else page


def named_settings(page):
    """Each setting or group in the page's running text and tables, with the value that is given to it."""
    for span in manual.code_spans(page):
        for word in span.split():
            name, equals, value = word.strip("'").partition("=")
            is_dotted = name.partition(".")[0] in SECTIONS and re.fullmatch(r"\w+(\.\w+)+", name)
            if (is_dotted and not FILE_NAME.fullmatch(name)) or name in SETTINGS or (equals and name in groups()):
                yield name, value


@every_page
def test_links_and_anchors_resolve(page):
    for target in manual.links(page):
        assert (ROOT / linked(page, target)).exists(), target
        if anchor := target.partition("#")[2]:
            assert anchor in manual.anchors(linked(page, target)), target


def test_the_readme_links_every_page():
    assert set(manual.PAGES[1:]) <= {linked("README.md", target) for target in manual.links("README.md")}


@every_page
def test_named_source_files_exist(page):
    sources = [
        path.as_posix() for folder in ("summexp", "conf", "scripts", "tests") for path in ROOT.glob(f"{folder}/**/*")
    ]
    sources += [path.as_posix() for path in ROOT.iterdir()]
    for span in manual.code_spans(page):
        is_source = re.fullmatch(r"[a-z\d_/]+\.py|(summexp|conf|scripts|tests)/[a-z\d_/.]*", span)
        assert not is_source or any(path.endswith(f"/{span.rstrip('/')}") for path in sources), span


@every_page
def test_named_settings_and_options_exist(page):
    for name, value in named_settings(page):
        if name in groups():
            assert set(value.split(",")) <= set(groups()[name]), f"{name}={value}"
        else:
            assert name in SETTINGS | RUN_PARAMS


def test_every_setting_is_on_the_settings_page_or_where_it_points():
    explained = {name for name, _ in named_settings(SETTINGS_PAGE)}
    for row in manual.table_rows(SETTINGS_PAGE):
        first, *_, last = row.values()
        for section in re.findall(r"`(\w+\.)\*`", first):
            for target in re.findall(r"\]\((.+?)\)", last):
                names = named_settings(linked(SETTINGS_PAGE, target))
                explained |= {name for name, _ in names if name.startswith(section)}
    assert not SETTINGS - explained


def test_the_settings_page_lists_every_group_with_its_options():
    listed = {
        row["Group"].strip("`"): list(row.values())[1] for row in manual.table_rows(SETTINGS_PAGE) if "Group" in row
    }
    assert listed.keys() == groups().keys()
    for group, options in groups().items():
        assert set(re.findall(r"`(\w+)`", listed[group])) == set(options), group


def test_stated_defaults_are_the_real_ones():
    defaults, stated = flatten(config_of()), {}
    for row in (row for page in manual.PAGES for row in manual.table_rows(page)):
        name, cell = row.get("Setting", "").strip("`"), row.get("Default", "")
        # A default that is given in words, such as "the checkpoint's", is left to the reader.
        if name in defaults and re.fullmatch(r"`[^`]+`", cell):
            stated[name] = yaml.safe_load(cell.strip("`"))
        elif name in defaults:
            with suppress(ValueError):
                stated[name] = float(cell.partition(";")[0])
    assert len(stated) > 10
    assert stated == {name: defaults[name] for name in stated}
