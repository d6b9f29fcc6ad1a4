# Writes a job's coverage report, or says why there is none. $1 is the job's coverage folder.
folder=$1
data=$folder/data
unset TESTYARD_COVERAGE_FOLDER COVERAGE_PROCESS_START COVERAGE_PROCESS_CONFIG

# The arguments are an interpreter, and the coverage.py that it measured with.
export_with() {
    "$1" -I -c 'import sys; sys.path.insert(0, sys.argv[1] + "/python")
from testyard_coverage.export import main; main()' "$folder" "$2" 2> /dev/null
}

export_report() {
    if [ -s "$data/chosen" ] && export_with "$(cat "$data/chosen")" ""; then return; fi
    for record in "$data"/python.*; do
        { IFS= read -r python && IFS= read -r library; } < "$record" || continue
        if export_with "$python" "$library"; then return; fi
    done
    # The job may have removed its virtual environment.
    export_with python3 ""
}

cat "$data"/note.* 2> /dev/null
set -- "$data"/python.*
if [ -e "$1" ]; then
    export_report
    cause=$(cat "$data/failure" 2> /dev/null) || cause="no Python is left to write the report"
else
    cause="the job ran no Python 3.8 or later that has coverage.py"
fi
[ -e "$data/coverage.json" ] || printf '[testyard] No coverage was measured: %s.\n' "$cause"
