"""The HTTP transport for one address: through which proxy, and with which certificates."""

import os
import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import openai

from funsearch.core import FunsearchError
from funsearch.llm.endpoint import is_loopback


def proxy_for(url: str) -> str | None:
    """The environment's proxy for this address. This machine's own servers are always reached directly."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_loopback(url) or proxy_bypass(parts.netloc) or proxy_bypass(parts.hostname or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def open_transport(url: str) -> httpx2.AsyncClient:
    """Raises `FunsearchError` if this address needs a proxy or certificates that cannot be used."""
    proxy = proxy_for(url)
    socks = (proxy or "").lower().startswith("socks")  # aiohttp lacks SOCKS
    transport = openai.DefaultAsyncHttpxClient if socks else openai.DefaultAioHttpClient
    certificates = _certificates(needed=any(each.startswith("https:") for each in (url, proxy or "")))
    try:
        # A redirect would send the prompt somewhere that the user did not name.
        return transport(proxy=proxy, verify=certificates, trust_env=False, follow_redirects=False)
    except ImportError:
        problem = "is a SOCKS proxy, which needs `pip install socksio`"
    except (httpx2.InvalidURL, ValueError):
        problem = "is not an http, https or socks5 address"  # not repeated: it may hold a password
    advice = f"To go round it, add {urlsplit(url).hostname} to no_proxy."
    raise FunsearchError(f"the proxy that the environment names for {url} {problem}. {advice}")


def _certificates(needed: bool) -> ssl.SSLContext:
    if not needed:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nobody, and reads no file
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        path = os.environ.get("SSL_CERT_FILE")
        source = f"{path}, which SSL_CERT_FILE names" if path else "this system's store"
        raise FunsearchError(f"cannot read certificates from {source}: {error.strerror or error}") from None
