"""The four APIs: what each requires of a request, and how it words replies, streams and errors.

Every model turn is sealed with a digest of itself and of all that came before it, where the real
APIs put a signature. So a turn that comes back changed, or in another conversation, is rejected.
"""

from tests.runtime.providers.dialects.messages import Messages
from tests.runtime.providers.dialects.openai import Chat, Responses
from tests.runtime.providers.dialects.systemone import SystemOne

__all__ = ["Chat", "Messages", "Responses", "SystemOne"]
