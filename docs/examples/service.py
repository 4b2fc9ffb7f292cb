"""Run ``python service.py FOLDER PORT``, and post events, and labels with "fraud", as JSON."""

import json
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Event, Thread

import joblib

from skonline import Detector

saved, port, CAP = Path(sys.argv[1], "detector.joblib"), int(sys.argv[2]), 5
new = Detector(time="at", label_delay="2D", id="id", entities=["card"], max_alerts=CAP)
detector = joblib.load(saved) if saved.exists() else new
db = sqlite3.connect(saved.with_name("service.db"))
db.execute("PRAGMA journal_mode = WAL")
db.executescript("CREATE TABLE IF NOT EXISTS log(body); CREATE TABLE IF NOT EXISTS cases(id, day)")


def apply(message):
    if "fraud" in message:
        return {"found": detector.label(message["id"], message["fraud"])}
    answer = {key: values[0] for key, values in detector.observe(message, learn=False).items()}
    # Risks depend on when the model learnt, so after a crash the open cases have the last word.
    case = message["id"], message["at"][:10]
    cases = db.execute("SELECT * FROM cases WHERE day = ?", case[1:]).fetchall()
    if is_new := bool(answer["alert"]) and case not in cases and len(cases) < CAP:
        db.execute("INSERT INTO cases VALUES (?, ?)", case)
    risk = answer["risk"] if answer["risk"] >= 0 else None  # JSON has no NaN.
    return answer | {"risk": risk, "alert": is_new or case in cases}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            with db:  # A message is on disk before it is answered.
                status, answer = 200, apply(json.loads(body))
                detector.logged = db.execute("INSERT INTO log VALUES (?)", [body]).lastrowid
        except (KeyError, TypeError, ValueError) as error:
            status, answer = 400, {"error": str(error)}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


def learn():
    while not Event().wait(1):
        if detector.learn():
            detector.save(saved)


for (body,) in db.execute("SELECT * FROM log WHERE rowid >= ?", [getattr(detector, "logged", 0)]):
    apply(json.loads(body))
Thread(target=learn, daemon=True).start()
HTTPServer(("127.0.0.1", port), Handler).serve_forever()
