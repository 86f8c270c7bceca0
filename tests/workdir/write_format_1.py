"""Run under the release that wrote format 1: leaves some workdirs, and what each one showed."""

import json
import sys
from pathlib import Path

import ccjax
import ccjax.config
from tests import piles

config = ccjax.config.get_config()
config.encoder.update(name=sys.argv[1], image_size=16)
config.learn.update(depth="last", steps=2, held_out_share=0, batch_size=8, least_answers=0)
sources = {
    "table": piles.write_table(Path("table.csv")),
    "photos": piles.write_media(Path("photos")),
}
notes = [
    f"{row},{['a red', 'a green', 'a blue'][at % 3]} note of row {at}"
    for at, row in enumerate(piles.rows())
]
sources["notes"] = piles.write_table(Path("notes.csv"), notes, "x,y,note")
sources["clips"] = piles.write_media(Path("clips"), clips=True)
for name, source in sources.items():
    config.encoder.name = "dinov2_small" if name == "notes" else sys.argv[1]
    with ccjax.Session(source, f"{name}.ccjax", config) as session:
        session.add_known([(30, 33, True)], {0: "red", 3: "red", 6: "red", 1: "green"})
        piles.answer(session, 20)
        session.name(int(session.labels()[2]), "blue")
        session.move([35], int(session.labels()[0]), overrule=True)
        session.withdraw(session.overview().entries[0].number)
        for told in [(34, 32, None), (1, 6, True)]:
            session.tell(*told)
        ccjax.export(session, f"{name}.ccjax/export")
        view = session.overview()
        shown = {
            "labels": view.labels.tolist(),
            "names": list(view.names.items()),
            "entries": [(e.number, e.origin, *e.answer) for e in view.entries],
            "set_aside": list(view.set_aside),
            "features": view.features[view.rows].tolist(),
        }
    Path(f"{name}.json").write_text(json.dumps(shown))
