import subprocess


def evaluate(program_path):
    subprocess.run(["make", "CC=gcc"], check=True, capture_output=True)
    return {"combined_score": float(subprocess.check_output(["./program"]))}
