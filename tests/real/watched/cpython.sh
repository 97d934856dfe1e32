# CPython's own tests give the same results under `run` as plainly, but for our line on stderr.
cat >results.py <<'END'
"""Runs tests by name, and lists their outcomes. With --without-our-lines, the tests of faulthandler
do not see those lines in what a child wrote."""
import re, subprocess, sys, unittest

names = sys.argv[2:]
if names[0] == "--without-our-lines":
    names.pop(0)
    communicate = subprocess.Popen.communicate
    subprocess.Popen.communicate = lambda *words, **options: tuple(
        stream and re.sub(rb"(?m)^flightrec: .*\n", b"", stream)
        for stream in communicate(*words, **options))

outcomes = {}
class Result(unittest.TextTestResult):
    def startTest(self, test):
        outcomes[test.id()] = "ok"
        super().startTest(test)

result = unittest.TextTestRunner(resultclass=Result).run(
    unittest.defaultTestLoader.loadTestsFromNames(names))
for outcome in "skipped", "failures", "errors":
    for test, _ in getattr(result, outcome):
        outcomes[getattr(test, "test_case", test).id()] = outcome
with open(sys.argv[1], "w") as file:
    file.writelines(f"{name} {outcome}\n" for name, outcome in sorted(outcomes.items()))
END
modules=(test.test_{threading,signal,os,subprocess,faulthandler})
$python results.py plain "${modules[@]}" >plain.log 2>&1
"$flightrec" run -- "$python" results.py recorded "${modules[@]}" >log 2>&1
passed=$(grep -c ' ok$' plain)
((passed > 700))

mapfile -t differing < <(sort plain recorded | uniq -u | cut -d ' ' -f 1 | uniq)
for name in "${differing[@]}"; do
    grep "^$name " plain recorded
    [[ $name == test.test_faulthandler.* ]]
    "$flightrec" run -- "$python" results.py again --without-our-lines "$name" >log 2>&1
    grep -qxFf again plain
done
echo "$(wc -l <plain) tests, of which $passed pass plainly; ${#differing[@]} differ, by our line alone"
