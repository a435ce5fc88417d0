"""Connecting to a Dask scheduler, and checking a client that the user gives."""

from distributed import Client, default_client


def connect(address: str, timeout: float = 10) -> Client:
    """Connect to a Dask scheduler, and return a ``dask.distributed.Client``.

    Close the client when you are done, or use it in a ``with`` statement.

    Parameters
    ----------
    address : str
        The scheduler's address, such as ``tcp://node1:8786``.
    timeout : float
        How many seconds to wait for it, before raising ConnectionError.
    """
    refusal = f"A scheduler's address is such as 'tcp://node1:8786', not {address!r}"
    if not isinstance(address, str) or not address.strip():
        raise ValueError(f"{refusal}.")  # Dask would start a new local cluster
    try:
        return Client(address, timeout=timeout, set_as_default=False)
    except ValueError as error:
        raise ValueError(f"{refusal} ({error}).") from None
    except OSError:
        raise ConnectionError(
            f"No Dask scheduler answered at {address} within {timeout:g} seconds. "
            "Check the address, and that `dask scheduler` is running there."
        ) from None


def usable(client: Client | None) -> Client:
    """`client`, or the default client for None. Raises unless it is running and synchronous."""
    if client is None:
        try:
            client = default_client()
        except ValueError:
            raise ValueError(
                "There is no Dask client. Give one as client=, such as connect('tcp://node1:8786')."
            ) from None
    if not isinstance(client, Client):
        raise TypeError(f"client must be a Dask Client, as connect(address) gives, not {client!r}.")
    if client.asynchronous:
        raise ValueError("client must not be asynchronous.")
    if client.status != "running":
        raise ValueError(f"The Dask client is {client.status}.")
    return client
