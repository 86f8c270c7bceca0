"""Run under version 0.1.0: answers about tables that later versions read differently."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

import ccjax
import ccjax.config

N = 24


def lines(header, row, separator=","):
    """Every row has an `x` of its own, and the even rows lie far from the odd ones."""
    rows = [f"{100 * (at % 2) + at / 8 + 0.01},{row(at)}" for at in range(N)]
    return "\n".join([header, *rows]).replace(",", separator)


def frame():
    at = np.arange(N)
    columns = {"x": 100 * (at % 2) + at / 8 + 0.01, "wait": pd.to_timedelta(at % 2 * 99 + at, "m")}
    columns |= {"code": pd.Categorical(at % 2), "small": np.float32(at % 2 + at / 1000)}
    return pd.DataFrame(columns, pd.date_range("2020", periods=N))


TEXTS = {
    "header": "\n".join(
        ["country,2000,2005"]
        + [f"{'ab'[at % 2]},{100 * (at % 2) + at / 8 + 0.01},{at % 2}" for at in range(N)]
    ),
    "types": lines(
        "x,cost,share,lap,month,Year,gaps,shop_id,index,how,label",
        lambda at: (
            f"$({at % 2 * 90 + at}.00),{at % 2 * 50 + 5}%,{['59:59', '1:50:10'][at % 2]},"
            f"{2000 + at % 2 * 20 + at // 12}-{at % 12 + 1:02},{1990 + at},"
            f"{'**' if at % 3 else at},{at % 5},{3 * at},{['none', 'much'][at % 2]},{at % 2}"
        ),
    ),
    "survey": lines(
        "x,RespondentID,q1,q2\n,,Response,Response",
        lambda at: f"{900 + 7 * at},{'ab'[at % 2]},{'cd'[at % 2]}",
    ),
    "days": lines("x,day", lambda at: f"{at + 1}/{1 + at % 2 * 9}/2020"),
    "numbers as ids": lines("x,id,share", lambda at: f"{at + 1},{at % 2 * 50 + 5}%"),
    "western": lines("x,Größe,Preis", lambda at: f"{at % 2},£{at % 2 * 90 + at}.50"),
    "cyrillic": lines("x,город", lambda at: ["Москва и область", "Новосибирск"][at % 2]),
    "quotes": lines(
        "x,y,z", lambda at: f"{at % 2}," + {2: '"open', 4: 'pipe 3"'}.get(at, ""), "\t"
    ),
}
CODECS = {"western": "cp1252", "cyrillic": "cp1251"}


def sources():
    for name, text in TEXTS.items():
        Path(f"{name}.csv").write_bytes(text.encode(CODECS.get(name, "utf-8")))
        yield name, f"{name}.csv"
    book = openpyxl.Workbook()
    book.active.append(["x", "region"])
    for at in range(N):
        book.active.append([100 * (at % 2) + at / 8 + 0.01, None if at % 12 else f"r{at}"])
    book.active.merge_cells("B2:B13")
    book.save("merged.xlsx")
    yield "merged", "merged.xlsx"
    frame().to_parquet("typed.parquet")
    yield "typed", "typed.parquet"
    yield "memory", frame()


def x_of(collection, item):
    """What tells a row from all others, under any reading."""
    return next((cell for cell in collection.cells[item].tolist() if "." in cell), None)


if __name__ == "__main__":
    config = ccjax.config.get_config()
    config.n_clusters, config.learn.depth = 2, "off"
    for name, source in sources():
        with ccjax.Session(source, f"{name}.ccjax", config) as session:
            xs = {item: x_of(session.collection, item) for item in range(len(session.collection))}
            items = [item for item, x in xs.items() if x][-9:]
            told = [
                (i, j, abs(float(xs[i]) - float(xs[j])) < 50) for i in items[:2] for j in items[2:]
            ]
            for answer in told:
                session.tell(*answer)
            Path(f"{name}.json").write_text(json.dumps([(xs[i], xs[j], s) for i, j, s in told]))
