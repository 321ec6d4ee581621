"""An MCP server's tools in a draft, and a flow as an MCP tool. It needs the `mcp` extra."""

from agentic.errors import needs_extra

with needs_extra("mcp"):
    from agentic.integrations.mcp.connection import McpConnection
    from agentic.integrations.mcp.results import McpResult
    from agentic.integrations.mcp.serving import flow_tool
    from agentic.integrations.mcp.tools import mcp_tools

__all__ = ["McpConnection", "McpResult", "flow_tool", "mcp_tools"]
