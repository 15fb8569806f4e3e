import socket
import threading
from contextlib import contextmanager

import uvicorn

from asr.folder import ModelFolder
from asr.inference.pipeline import Pipeline
from asr.serving.app import create_app
from asr.serving.limits import Limits


@contextmanager
def serving(limits=None, api_key=None):
    """The bundled model on a free port of this machine, in a thread. Gives its address."""
    app = create_app(Pipeline(ModelFolder.open(None), threads=2), limits or Limits(), api_key)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
