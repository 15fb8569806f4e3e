import socket
import threading
from contextlib import contextmanager

from asr.folder import ModelFolder
from asr.inference.recognizer import Recognizer
from asr.serving.app import create_app
from asr.serving.limits import Limits
from asr.serving.server import make_server


@contextmanager
def serving(limits=None, api_key=None, allowed_hosts=()):
    """The bundled model on a free port of this machine, in a thread. Gives its address."""
    limits, recognizer = limits or Limits(), Recognizer(ModelFolder.open(None), threads=2)
    server = make_server(create_app(recognizer, limits, api_key, allowed_hosts), limits)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
