"""XNNPACK programs run on the runtime that comes with ExecuTorch."""

from lowercheck.worker.verify.backend import Runtime


class _Xnnpack(Runtime):
    passes_keep_meaning = False
    may_need_hardware = False

    def device(self, backend_id: str) -> str | None:
        return super().device(backend_id) and "the host runtime"

    def last_step(self, backend_id: str) -> str:
        return "XNNPACK serialisation"


RUNTIME = _Xnnpack()
