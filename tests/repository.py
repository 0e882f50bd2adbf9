"""A scratch git repository around the kernel in doubling.py."""

import subprocess

from doubling import case


class Repository:
    def __init__(self, kg, folder=None):
        self.kg = kg
        self.folder = folder or kg.folder
        self.folder.mkdir(exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        settings = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always"]
        command = ["git", *(word for each in settings for word in ("-c", each)), *arguments]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, files):
        for name, content in files.items():
            self.kg.write(self.folder / name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "change")

    def gate(self, kernel, base="main", **options):
        return self.kg.gate(case(kernel), "--base", base, **options)

    def check_edits(self, kernel, file, template, **options):
        """Unedited, harmlessly edited and broken, each time only in `file`."""
        outcome = self.gate(kernel, **options)
        assert outcome.code == 0, outcome
        assert outcome.case["unchanged"] and not outcome.case["findings"]
        self.kg.write(file, template.format("2.0000002"))
        outcome = self.gate(kernel, **options)
        assert outcome.code == 0, outcome
        assert not outcome.case["unchanged"] and not outcome.case["findings"]
        self.kg.write(file, template.format("3"))
        outcome = self.gate(kernel, **options)
        assert outcome.code == 1, outcome
        assert outcome.kinds() == {"mismatch"}
        return outcome
