"""These tests name real providers' models, so they are held to their own endpoints."""

import socket

import pytest

from ehr_pipeline_tests.endpoint import Endpoint


@pytest.fixture
def only_own_endpoints(monkeypatch):
    """Refuses, and fails the test for, any lookup or connection that is not to an `Endpoint` of the test's."""
    own, refused = set(), []
    activate, connect, look_up = Endpoint.server_activate, socket.socket.connect, socket.getaddrinfo

    def activated(endpoint):
        own.add(endpoint.server_address)
        activate(endpoint)

    def refuse(address):
        refused.append(address)
        raise OSError(f"{address} is not this test's endpoint")

    def guarded_connect(connection, address):
        return connect(connection, address) if address in own else refuse(address)

    def guarded_look_up(host, *arguments, **options):
        return look_up(host, *arguments, **options) if host in ("127.0.0.1", b"127.0.0.1") else refuse(host)

    monkeypatch.setattr(Endpoint, "server_activate", activated)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    monkeypatch.setattr(socket, "getaddrinfo", guarded_look_up)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "not-a-real-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    yield
    assert not refused
