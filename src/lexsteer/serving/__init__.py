"""A proxy that steers a remote policy, over openpi's websocket protocol."""

from lexsteer.extras import require_extra

require_extra("serve", "websockets", "msgpack")

from lexsteer.serving.proxy import Proxy  # noqa: E402

__all__ = ["Proxy"]
