PYTHON ?= python3

.PHONY: demo test lint gpu

demo: .venv-demo/ready
	.venv-demo/bin/cuspid demo

# Many tests only wait for servers, so two run at a time; idle threads must then sleep, not spin.
test: .venv/ready
	OMP_WAIT_POLICY=PASSIVE .venv/bin/pytest --numprocesses 2 --dist loadgroup

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/mypy deploy/bundle.py deploy/install.py

gpu: .venv/ready
	.venv/bin/pytest tests/export/test_gpu_targets.py
	.venv/bin/python benchmarks/speed.py $(IMAGES) runs/speed

.venv-demo/ready: EXTRA = server
.venv/ready: EXTRA = dev
%/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRA)]'
	touch $@
