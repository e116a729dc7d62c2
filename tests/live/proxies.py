"""Two proxies on loopback, each in front of a test's own API server and of nothing else.

TcpProxy passes TLS through, so HTTP/2 stays as it is. HttpProxy speaks HTTP/1.1 and sees every
request, so it can change or answer them.
"""

import contextlib
import http.server
import io
import select
import socket
import socketserver
import ssl
import threading


def hang_up(connection):
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


class Proxy(socketserver.ThreadingTCPServer):
    """Use as a context manager."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, cluster, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.cluster, self.port = cluster, self.server_address[1]
        self.connections = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def verify_request(self, request, client_address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connections.append(request)
        return True

    def handle_error(self, request, client_address):
        """Broken connections are what these tests are about."""

    def cut(self):
        for connection in list(self.connections):
            hang_up(connection)


class Tunnel(socketserver.BaseRequestHandler):
    def greet(self):
        """Plays an HTTP or SOCKS5 proxy if the client expects one."""
        client, asked = self.request, self.server.asked
        first = client.recv(1, socket.MSG_PEEK)
        if first == b"C":
            asked.append(client.recv(4096))
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        elif first == b"\x05":
            client.recv(4096)
            client.sendall(b"\x05\x00")
            asked.append(client.recv(4096))
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))

    def handle(self):
        self.greet()
        with socket.create_connection(("127.0.0.1", self.server.cluster.port)) as upstream:
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            other = {self.request: upstream, upstream: self.request}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    data = source.recv(1 << 16)
                    if not data:
                        return
                    if self.request not in self.server.silent:
                        other[source].sendall(data)


class TcpProxy(Proxy):
    def __init__(self, cluster):
        self.silent, self.asked = [], []
        super().__init__(cluster, Tunnel)

    def silence(self):
        """The connections that are open now stay open, and pass nothing any more."""
        self.silent = list(self.connections)


class Relay(http.server.BaseHTTPRequestHandler):
    """One request. A rule may change `path` and `headers`, or deal with it and return True."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path))
        if not self.server.rule(self):
            self.forward()

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass

    def answer(self, status, retry_after=None):
        self.send_response(status)
        if retry_after:
            self.send_header("Retry-After", str(retry_after))
        self.send_header("Content-Length", "9")
        self.end_headers()
        self.wfile.write(b"injected\n")
        return True

    def forward(self, lose_reply=False, halve_reply=False):
        with contextlib.closing(self.server.cluster.connect(700)) as upstream:
            upstream.request(self.command, self.path, self.body or None, dict(self.headers))
            reply = upstream.getresponse()
            if lose_reply:
                self.close_connection = True
                return True
            self.send_response(reply.status)
            for name in ("Content-Type", "Content-Encoding", "Retry-After"):
                if reply.getheader(name):
                    self.send_header(name, reply.getheader(name))
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.server.encodings.append((self.path, reply.getheader("Content-Encoding")))
            if halve_reply:
                whole = reply.read()
                reply = io.BytesIO(whole[:len(whole) // 2])
            while data := reply.read1(1 << 16):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            self.wfile.write(b"0\r\n\r\n")
        return True


class HttpProxy(Proxy):
    def __init__(self, cluster, rule=lambda _: False):
        self.rule, self.seen, self.encodings = rule, [], []
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(cluster.dir / "tls.crt", cluster.dir / "tls.key")
        super().__init__(cluster, Relay)

    def get_request(self):
        plain, client_address = super().get_request()
        return self._tls.wrap_socket(plain, True, do_handshake_on_connect=False), client_address
