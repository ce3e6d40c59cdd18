"""A real nginx on loopback, which needs no root and touches nothing outside its folder."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from benchmarks.harness import free_port
from tests.support import wait_until

CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    proxy_max_temp_file_size 0;
    server {{ listen 127.0.0.1:{port}; {locations} }}
}}
"""


@contextmanager
def nginx(folder, locations):
    """Its address says localhost, so that to the browser it is another host than the app behind it."""
    program = shutil.which("nginx", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    assert program, "nginx is missing: `make test` installs it"
    port = free_port()
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, locations=locations))

    def listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-p", folder, "-c", folder / "nginx.conf"]) as process:
        try:
            wait_until(listening)
            yield f"http://localhost:{port}"
        finally:
            process.kill()
