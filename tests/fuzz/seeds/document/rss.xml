<?xml version="1.0" encoding="ISO-8859-1"?>
<rss version="2.0"><channel><title>News</title><item><title>One</title><link>/1</link><guid>1</guid>
<pubDate>Fri, 15 Mar 2024 11:30:00 GMT</pubDate><description><![CDATA[<p>Text</p>]]></description></item></channel></rss>
