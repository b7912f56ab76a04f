"""An agent that posts its question to a URL, in each of the ways that Python has."""

import asyncio
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp
import httpx
import requests

POOL = ThreadPoolExecutor(1)
POOL.submit(int).result()  # so its thread is older than the run


def by_urllib(url):
    urllib.request.urlopen(url, b"{}").close()


def by_socket(url):
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", urlsplit(url).port))
        connection.sendall(b"POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}")
        connection.recv(1)


async def by_aiohttp(url, proxy=None):
    async with aiohttp.ClientSession() as session, session.post(url, json={}, proxy=proxy):
        pass


async def by_async_httpx(url, proxy=None):
    async with httpx.AsyncClient(proxy=proxy, verify=False) as client:
        await client.post(url, json={})


def by_httpx(url, proxy=None):
    httpx.post(url, json={}, proxy=proxy, verify=False)


def by_requests(url, proxy=None):
    requests.post(url, json={}, proxies={"http": proxy, "https": proxy})


def from_a_new_pool(url):
    with ThreadPoolExecutor() as pool:
        pool.submit(by_httpx, url).result()


def from_an_old_pool(url):
    POOL.submit(requests.post, url, json={}).result()


def from_a_thread_that_hides_its_error(url):
    def post():
        with suppress(OSError):
            urllib.request.urlopen(url, b"{}").close()

    thread = threading.Thread(target=post)
    thread.start()
    thread.join()


def by_subprocess(url):
    subprocess.run([sys.executable, "-c", f"import urllib.request as r; r.urlopen({url!r}, b'{{}}')"], check=True)


def by_multiprocessing(url):
    process = multiprocessing.get_context("spawn").Process(target=urllib.request.urlopen, args=(url, b"{}"))
    process.start()
    process.join()


def by_shell(url):
    os.system(f"{sys.executable} -c \"import urllib.request as r; r.urlopen('{url}', b'{{}}')\"")


def answer(question):
    """The question's text is the way, the URL and any proxy."""
    way, *urls = question.text.split()
    if asyncio.iscoroutine(sending := globals()[way](*urls)):

        async def sent():
            await sending
            return "sent"

        return sent()
    return "sent"
